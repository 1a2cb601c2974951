package images

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hutch/hutch/internal/durable"
)

// longestName leaves room in a file's name.
const longestName = 250

// label is what a name stands for.
type label struct {
	Digest  string    `json:"digest"`
	Source  string    `json:"source"`
	Created time.Time `json:"created"`
	// Recipe is the digest of all that went into a build.
	Recipe string `json:"recipe,omitempty"`
}

// Info describes a named image.
type Info struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Source says where it came from, such as "stock recipe" or "pull REFERENCE".
	Source  string    `json:"source"`
	Created time.Time `json:"created"`
	// Size is the bytes of its unpacked files, with those that other images share.
	Size   int64    `json:"size"`
	Layers int      `json:"layers"`
	Env    []string `json:"env"`
	// Entrypoint, Cmd, User and WorkingDir are as in [Image].
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	User       string   `json:"user,omitempty"`
	WorkingDir string   `json:"working_dir,omitempty"`
}

// CheckName refuses what cannot name an image. It allows what a registry's reference may hold, so that a pulled image
// can go by that.
func CheckName(name string) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"
	lower := strings.ToLower(name)
	if name == "" || len(name) > longestName || len(lower) != len(name) || !strings.Contains(alphanumeric, lower[:1]) ||
		strings.Trim(lower, alphanumeric+"._-:/@") != "" || strings.HasPrefix(lower, digestPrefix) {
		return fmt.Errorf(`%.80q cannot name an image: use up to %d letters, digits and "._-:/@", starting with a letter or a digit`, name, longestName)
	}
	return nil
}

// fileOf is the same for a name in any letter case.
func fileOf(name string) string { return strings.ReplaceAll(strings.ToLower(name), "/", "+") }

func (s *Store) names() ([]string, error) {
	names, err := s.listDir(namesDir)
	for i, file := range names {
		names[i] = strings.ReplaceAll(file, "+", "/")
	}
	slices.Sort(names)
	return names, err
}

func (s *Store) readLabel(name string) (found label, err error) {
	if CheckName(name) != nil {
		return found, fs.ErrNotExist
	}
	err = readJSON(s.path(namesDir, fileOf(name)), &found)
	return found, err
}

// List returns the named images, sorted by name. It warns of any that it cannot read.
func (s *Store) List() ([]Info, error) {
	names, err := s.names()
	if err != nil {
		return nil, err
	}
	list := []Info{}
	for _, name := range names {
		switch info, err := s.describe(name); {
		case err == nil:
			list = append(list, info)
		case errors.Is(err, errDamaged):
			s.Report(Progress{Warning: fmt.Sprintf("image %q: %v", name, err)})
		case !errors.Is(err, fs.ErrNotExist): // Otherwise it was removed just now.
			return nil, err
		}
	}
	return list, nil
}

func (s *Store) describe(name string) (Info, error) {
	found, err := s.readLabel(name)
	if err != nil {
		return Info{}, err
	}
	image, err := s.hold(found.Digest)
	if err != nil {
		return Info{}, err
	}
	defer image.Close()
	info := Info{
		Name: name, Digest: found.Digest, Source: found.Source, Created: found.Created,
		Layers: len(image.Layers), Env: append([]string{}, image.Env...),
		Entrypoint: image.Entrypoint, Cmd: image.Cmd, User: image.User, WorkingDir: image.WorkingDir,
	}
	for _, id := range image.manifest.Layers {
		usage, err := s.usageOf(id)
		if err != nil {
			return Info{}, err
		}
		info.Size += usage.Bytes
	}
	return info, nil
}

// Remove takes a name away. Jobs and sessions that use the image go on, and Prune frees its layers after them.
func (s *Store) Remove(name string) error {
	if CheckName(name) == nil {
		if err := os.Remove(s.path(namesDir, fileOf(name))); err == nil {
			return durable.Sync(s.path(namesDir))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf(`image %.200q is %w: "hutch image ls" lists the names`, name, ErrMissing)
}
