package languages

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/internal/strictjson"
)

const (
	fileName    = "languages.json"
	fileVersion = 1
	maxFileSize = 1 << 20
)

// Load returns the built-in languages, changed and added to by languages.json in the state directory.
func Load(home string) (*Table, error) {
	t := &Table{rows: builtin()}
	path := filepath.Join(home, fileName)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := t.read(file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t *Table) read(file io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return err
	case len(data) > maxFileSize:
		return errors.New("it is larger than 1 MiB, so it is no table of languages: move it away")
	case len(bytes.TrimSpace(data)) == 0:
		return nil
	}
	var saved struct {
		Version   int        `json:"version"`
		Languages []Language `json:"languages"`
	}
	if problem := strictjson.Decode(data, &saved); problem != nil {
		return errors.New(problem.Message)
	}
	if cmp.Or(saved.Version, fileVersion) != fileVersion {
		return fmt.Errorf("it has version %d, and this hutch reads version %d: upgrade hutch", saved.Version, fileVersion)
	}
	for i, row := range saved.Languages {
		if err := t.merge(row); err != nil {
			return fmt.Errorf("languages[%d]: %w", i, err)
		}
	}
	return nil
}

// merge adds a row, or replaces the fields that it gives in the row of that name.
func (t *Table) merge(row Language) error {
	name := strings.ToLower(strings.TrimSpace(row.Name))
	if name == "" {
		return errors.New(`it has no name: add one, as in "name": "ruby"`)
	}
	l := t.last(func(l *Language) bool { return l.Name == name })
	if l == nil {
		l = &Language{Name: name}
		t.rows = append(t.rows, l)
	}
	l.Image, l.Official = cmp.Or(row.Image, l.Image), cmp.Or(row.Official, l.Official)
	replace(&l.Aliases, row.Aliases, strings.ToLower)
	replace(&l.Extensions, row.Extensions, func(e string) string { return "." + strings.TrimLeft(e, "*.") })
	replace(&l.Compile, row.Compile, strings.Clone)
	replace(&l.Run, row.Run, strings.Clone)
	if l.Env == nil {
		l.Env = row.Env
	} else {
		maps.Copy(l.Env, row.Env)
	}
	return l.validate()
}

func replace(field *[]string, given []string, normal func(string) string) {
	if given == nil {
		return
	}
	*field = make([]string, len(given))
	for i, value := range given {
		(*field)[i] = normal(value)
	}
}

func (l *Language) validate() error {
	switch {
	case l.Image == "":
		return fmt.Errorf("%q has no image: name the one that has its tools", l.Name)
	case len(l.Run) == 0:
		return fmt.Errorf(`%q has no run command: give one such as ["ruby", "{source}"]`, l.Name)
	case len(l.Extensions) == 0 || strings.ContainsAny(strings.Join(l.Extensions, ""), "/\x00"):
		return fmt.Errorf(`%q needs extensions such as [".rb"]`, l.Name)
	case l.HasCells() && len(l.Compile) == 0 && !slices.Contains(l.Run, "{source}"):
		return fmt.Errorf(`the run command of %q needs "{source}" as a word of its own, where cells put their driver`, l.Name)
	}
	for name := range l.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("%.40q in the env of %q is not the name of a variable", name, l.Name)
		}
	}
	for _, word := range slices.Concat(l.Compile, l.Run, slices.Collect(maps.Values(l.Env))) {
		if err := checkPlaceholders(word); err != nil {
			return err
		}
	}
	return nil
}
