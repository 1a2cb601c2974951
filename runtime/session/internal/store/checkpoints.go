package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hutch/hutch/runtime/internal/checkpoint"
	"github.com/hutch/hutch/runtime/job"
)

// filesPrefix is the name of a session's first folder of files, and starts those that rollbacks make.
const filesPrefix = "files"

// Checkpoint is a name for a layer.
type Checkpoint struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	Layer     string    `json:"layer"`
	// Bytes is what it added to those before it.
	Bytes int64 `json:"bytes"`
}

// Checkpoint returns the one of that name, or the latest for "".
func (r Record) Checkpoint(name string) (Checkpoint, error) {
	for _, each := range slices.Backward(r.Checkpoints) {
		if name == "" || each.Name == name {
			return each, nil
		}
	}
	if name == "" {
		return Checkpoint{}, job.Invalid("checkpoint_unknown", "the session has no checkpoint yet: take one with \"hutch session checkpoint\"")
	}
	return Checkpoint{}, job.Invalid("checkpoint_unknown", "the session has no checkpoint %.80q: see \"hutch session checkpoints\"", name)
}

// NamedLayers returns those of the checkpoints.
func (r Record) NamedLayers() (layers []string) {
	for _, each := range r.Checkpoints {
		layers = append(layers, each.Layer)
	}
	return layers
}

// SameFiles reports whether both need the same disk and layers.
func (r Record) SameFiles(other Record) bool {
	return r.Files == other.Files && r.Mounted == other.Mounted && r.Last == other.Last && slices.Equal(r.NamedLayers(), other.NamedLayers())
}

// NewFiles returns a value for a Record's Files that none has had.
func NewFiles() string { return filesPrefix + "-" + strings.ToLower(rand.Text()[:8]) }

// Files returns the folder of the sandbox's disk and baselines.
func (f Folder) Files(r Record) string { return f.Path(cmp.Or(r.Files, filesPrefix)) }

// Layers returns the layers that the session holds.
func (f Folder) Layers() checkpoint.Store {
	return checkpoint.Store{Shared: layersOf(f.Home), Own: f.Path("layers")}
}

func layersOf(home string) string { return filepath.Join(root(home), "layers") }

// SweepLayers removes those that no session holds.
func SweepLayers(home string) error { return checkpoint.Sweep(layersOf(home)) }

// Tidy removes the files and layers that the saved Record does not need. Only the owner may call it.
func (f Folder) Tidy(r Record) error {
	entries, err := os.ReadDir(f.Path())
	for _, entry := range entries {
		if path := f.Path(entry.Name()); strings.HasPrefix(entry.Name(), filesPrefix) && path != f.Files(r) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	checkpoint.DropManifests(f.Files(r), r.Last)
	return errors.Join(err, f.Layers().Keep(append(r.NamedLayers(), r.Mounted, r.Last)...))
}
