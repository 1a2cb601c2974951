// Package workspace keeps the files that jobs made, each under the SHA-256 of its content.
//
// [Open] a workspace by name, and [Workspace.Read] the reference that a Result gave. A reference leads to a file only
// in the workspace that holds it. Any number of processes may use one workspace at once.
//
// A file is stored whole until a later one is found to start with all of it, as the next version of a log does. From
// then on only the longest version takes room, and each version is a small record of how much of that it is.
package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
)

// A workspace's folder holds these.
const (
	settingsFile  = "workspace.json"
	ledgerFile    = "usage"
	objectsDir    = "objects"
	quarantineDir = "quarantine"
	prefixesDir   = "prefixes"
	grownDir      = "grown"
	recentFile    = "recent"
)

const (
	// Prefixes have a version of their own, so that a session which an earlier hutch still runs can go on storing files.
	formatVersion, prefixVersion = 1, 1
	defaultQuota                 = 20 << 30
)

// Workspace is one named store. Its folder is made when the first file is stored.
type Workspace struct {
	name, dir string
	settings  settings
}

type settings struct {
	Version int   `json:"version"`
	Quota   int64 `json:"quota_bytes,omitempty"`
	// Prefixes is their version, and 0 until there are any.
	Prefixes int `json:"prefixes,omitempty"`
}

func rootOf(home string) string { return filepath.Join(home, "workspaces") }

// Open returns the workspace of this name in hutch's state directory.
func Open(home, name string) (*Workspace, error) {
	if name == "" || name[0] == '.' || len(name) > unix.NAME_MAX || strings.ContainsAny(name, "/\x00") {
		return nil, fmt.Errorf("%.80q is no name for a workspace: choose a plain one such as \"team-a\"", name)
	}
	w := &Workspace{name: name, dir: filepath.Join(rootOf(home), name)}
	return w, w.readSettings()
}

// Names returns the names of the workspaces that exist, sorted.
func Names(home string) ([]string, error) {
	entries, err := os.ReadDir(rootOf(home))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(rootOf(home), entry.Name(), settingsFile)); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Name returns the name that the workspace was opened with.
func (w *Workspace) Name() string { return w.name }

func (w *Workspace) path(names ...string) string {
	return filepath.Join(w.dir, filepath.Join(names...))
}

func (w *Workspace) exists() bool { return w.settings.Version != 0 }

func (w *Workspace) readSettings() error {
	data, err := os.ReadFile(w.path(settingsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if json.Unmarshal(data, &w.settings) != nil || w.settings.Version < 1 {
		return fmt.Errorf("%s is damaged: delete it, and the stored files stay", w.path(settingsFile))
	}
	if w.settings.Version > formatVersion || w.settings.Prefixes > prefixVersion {
		return fmt.Errorf("workspace %q has format %d.%d, and this hutch knows only %d.%d: upgrade hutch", w.name, w.settings.Version, w.settings.Prefixes, formatVersion, prefixVersion)
	}
	return nil
}

// create makes the workspace if need be. The settings come last, so a workspace that has them is whole.
func (w *Workspace) create() error {
	if w.exists() {
		return nil
	}
	for _, dir := range []string{objectsDir, quarantineDir} {
		if err := os.MkdirAll(w.path(dir), 0o700); err != nil {
			return err
		}
	}
	root := filepath.Dir(w.dir)
	if err := errors.Join(durable.Sync(w.dir), durable.Sync(root), durable.Sync(filepath.Dir(root))); err != nil {
		return err
	}
	return w.locked(func(*int64) error {
		if err := w.readSettings(); err != nil || w.exists() {
			return err
		}
		// The settings may have been deleted from a workspace that holds files.
		if _, err := os.Lstat(w.path(prefixesDir)); err == nil {
			return w.writeSettings(settings{Version: formatVersion, Prefixes: prefixVersion})
		}
		return w.writeSettings(settings{Version: formatVersion})
	})
}

// allowPrefixes notes that the workspace has some, which moves no file. It needs the lock.
func (w *Workspace) allowPrefixes() error {
	// Another process may have changed the quota, and another goroutine may be reading w's.
	now := &Workspace{name: w.name, dir: w.dir}
	if err := now.readSettings(); err != nil || now.settings.Prefixes != 0 {
		return err
	}
	if err := errors.Join(os.MkdirAll(w.path(grownDir), 0o700), os.MkdirAll(w.path(prefixesDir), 0o700), durable.Sync(w.dir)); err != nil {
		return err
	}
	return now.writeSettings(settings{Version: formatVersion, Quota: now.settings.Quota, Prefixes: prefixVersion})
}

func (w *Workspace) writeSettings(s settings) error {
	// The new file is made where Sweep finds it, should this process die.
	stage, err := newStage(filepath.Dir(w.dir))
	if err != nil {
		return err
	}
	defer stage.remove()
	staged := filepath.Join(stage.Name(), settingsFile)
	if err := durable.Write(staged, 0o600, func(file *os.File) error { return json.NewEncoder(file).Encode(s) }); err != nil {
		return err
	}
	if err := os.Rename(staged, w.path(settingsFile)); err != nil {
		return err
	}
	w.settings = s
	return durable.Sync(w.dir)
}
