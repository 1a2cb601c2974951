// Package recipe reads the descriptions that images are built from: the embedded ones, and users' files.
package recipe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/internal/strictjson"
)

const (
	version = 1
	largest = 1 << 20
)

// Recipe describes an image. Its parts apply in this order.
type Recipe struct {
	Version     int    `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	// From names the parent. A stock recipe may stack several, the last on top.
	From     Names             `json:"from,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Files    []File            `json:"files,omitempty"`
	Packages []string          `json:"packages,omitempty"`
	Run      []string          `json:"run,omitempty"`

	// These describe the sandbox of Packages and Run, as a Job's fields do.
	AllowHosts []string        `json:"allow_hosts,omitempty"`
	Limits     json.RawMessage `json:"limits,omitempty"`
}

// File is a file or folder of the host, or a text, to put in the image.
type File struct {
	Source  string  `json:"source,omitempty"`
	Content *string `json:"content,omitempty"`
	Path    string  `json:"path"`
	// Owner is "root", the default, or "user".
	Owner string `json:"owner,omitempty"`
}

// Names is written as one string or as a list.
type Names []string

// UnmarshalJSON takes both forms.
func (n *Names) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		*n = Names{one}
		return nil
	}
	if json.Unmarshal(text, (*[]string)(n)) != nil {
		return errors.New(`give an image's name, such as "python"`)
	}
	return nil
}

// Variables returns Env as NAME=VALUE pairs, sorted by name.
func (r *Recipe) Variables() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		pairs = append(pairs, name+"="+r.Env[name])
	}
	return pairs
}

// Load reads a user's recipe. Sources are relative to its folder.
func Load(file string) (*Recipe, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(opened, largest+1))
	if err != nil {
		return nil, err
	}
	r, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("recipe %s: %w", file, err)
	}
	for i, copied := range r.Files {
		if copied.Source != "" && !filepath.IsAbs(copied.Source) {
			r.Files[i].Source = filepath.Join(filepath.Dir(file), copied.Source)
		}
	}
	return r, nil
}

func parse(text []byte) (*Recipe, error) {
	if len(text) > largest {
		return nil, errors.New(`it is larger than 1 MiB: keep content in files, and name them as "source"`)
	}
	var r Recipe
	if problem := strictjson.Decode(text, &r); problem != nil {
		return nil, errors.New(problem.Message)
	}
	return &r, r.check()
}

func (r *Recipe) check() error {
	if r.Version != 0 && r.Version != version {
		return fmt.Errorf("it has version %d, and this hutch reads version %d: upgrade hutch", r.Version, version)
	}
	if len(r.From) != 1 || r.From[0] == "" {
		return errors.New(`"from" must name one parent image, such as "base" or "python"`)
	}
	for _, name := range r.Packages {
		if !isPackage(name) {
			return fmt.Errorf(`%.80q is no Debian package: give one name in each string, such as "jq" or "jq=1.6-2.1"`, name)
		}
	}
	for name, value := range r.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf(`%.80q in "env" is no variable: a name has no "=", and neither it nor its value has a NUL`, name)
		}
	}
	for _, file := range r.Files {
		if err := file.check(); err != nil {
			return err
		}
	}
	return nil
}

func (f File) check() error {
	switch {
	case !path.IsAbs(f.Path):
		return fmt.Errorf(`the "path" %.80q of a file must be absolute, such as "/opt/app"`, f.Path)
	case (f.Source == "") == (f.Content == nil):
		return fmt.Errorf(`the file %.80q needs either "source" or "content"`, f.Path)
	case f.Content != nil && strings.HasSuffix(f.Path, "/"):
		return fmt.Errorf(`the "path" %.80q of a "content" must end in the file's name`, f.Path)
	case f.Owner != "" && f.Owner != "root" && f.Owner != "user":
		return fmt.Errorf(`the "owner" of %.80q must be "root" or "user"`, f.Path)
	}
	return nil
}

// isPackage keeps out what apt would take as an option, a pattern, a path or an order to remove.
func isPackage(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"
	return len(name) > 1 && strings.Contains(alphanumeric, name[:1]) && !strings.HasSuffix(name, "-") &&
		strings.Trim(name, alphanumeric+"+-.:=~") == ""
}
