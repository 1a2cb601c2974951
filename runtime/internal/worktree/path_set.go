package worktree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/hutch/hutch/internal/durable"
)

// PathSet holds paths, such as those that git tracked at some time.
type PathSet map[string]bool

// savedPaths is a PathSet on disk. Its paths are bytes, which JSON carries exactly.
type savedPaths struct {
	Version int      `json:"version"`
	Paths   [][]byte `json:"paths"`
}

// Save writes the set to a file, whole or not at all.
func (s PathSet) Save(file string) error {
	saved := savedPaths{Version: 1}
	for _, path := range slices.Sorted(maps.Keys(s)) {
		saved.Paths = append(saved.Paths, []byte(path))
	}
	return durable.Write(file, 0o600, func(to *os.File) error { return json.NewEncoder(to).Encode(saved) })
}

// LoadPaths takes a missing file for an empty set.
func LoadPaths(file string) (PathSet, error) {
	set := PathSet{}
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return set, nil
	} else if err != nil {
		return nil, err
	}
	var saved savedPaths
	if err := json.Unmarshal(content, &saved); err != nil || saved.Version != 1 {
		return nil, errors.Join(fmt.Errorf("%s is damaged, or from a newer hutch", file), err)
	}
	for _, path := range saved.Paths {
		set[string(path)] = true
	}
	return set, nil
}
