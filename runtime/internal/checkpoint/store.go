package checkpoint

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
)

const (
	formatVersion = 1
	// A layer's folder has these. The last has the groups of paths, in the whole chain, that are hard links to one file.
	rootName, descriptionName, linksName = "root", "layer.gob", "links.gob"
	draftName                            = "draft"
)

// A Store is one holder's view of the layers. It holds a layer by a hard link to its description, so the kernel counts
// the holders, and a holder that is deleted needs no clearing up. Only one call at a time may use Own.
type Store struct {
	// Shared is DIR/NAME, with a folder for each layer, and Own is DIR/HOLDER/NAME, with the links. No sandbox can reach them.
	Shared, Own string
}

type description struct {
	Version int
	// Below are the layers that it lies on, top first.
	Below []string
	Bytes int64
}

// Dir returns a layer's folder.
func (s Store) Dir(layer string) string { return filepath.Join(s.Shared, layer) }

func (s Store) describe(layer string) (d description, err error) {
	if err := load(filepath.Join(s.Own, layer), &d); err != nil {
		return d, err
	}
	if d.Version > formatVersion {
		return d, fmt.Errorf("the checkpoint has format %d, and this hutch reads %d: upgrade hutch", d.Version, formatVersion)
	}
	return d, nil
}

func load(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read a checkpoint: %w", err)
	}
	defer file.Close()
	if err := gob.NewDecoder(bufio.NewReader(file)).Decode(into); err != nil {
		return fmt.Errorf("a checkpoint's %s is damaged: %w", path, err)
	}
	return nil
}

// Chain returns these layers and all that they lie on, each once. For one, that is top first. "" is no layer.
func (s Store) Chain(layers ...string) (all []string, err error) {
	seen := map[string]bool{"": true}
	for _, layer := range slices.Backward(layers) { // A later one is the likelier to bring the others.
		if seen[layer] {
			continue
		}
		d, err := s.describe(layer)
		if err != nil {
			return nil, err
		}
		for _, each := range append([]string{layer}, d.Below...) {
			if !seen[each] {
				seen[each], all = true, append(all, each)
			}
		}
	}
	return all, nil
}

// Bytes returns the room that exactly these layers take.
func (s Store) Bytes(layers ...string) (total int64, err error) {
	for _, layer := range layers {
		d, err := s.describe(layer)
		if err != nil {
			return 0, err
		}
		total += d.Bytes
	}
	return total, nil
}

// Share has another Store, which is new, hold a layer's chain.
func (s Store) Share(layer string, with Store) error {
	chain, err := s.Chain(layer)
	if err == nil {
		err = os.Mkdir(with.Own, 0o700)
	}
	for _, each := range chain {
		if err == nil {
			err = os.Link(filepath.Join(s.Own, each), filepath.Join(with.Own, each))
		}
	}
	if err != nil {
		return err
	}
	return durable.Sync(with.Own)
}

// Keep lets go of all but the chains of these layers.
func (s Store) Keep(layers ...string) error {
	needed, err := s.Chain(layers...)
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(s.Own) // It is missing before the first checkpoint.
	for _, entry := range entries {
		if !slices.Contains(needed, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.Own, entry.Name())))
		}
	}
	return errors.Join(err, Sweep(s.Shared))
}

// Sweep removes the layers that no Store holds. Only one that holds a layer can pass it on, so none comes back.
func Sweep(shared string) (err error) {
	entries, _ := os.ReadDir(shared) // It is missing before the first checkpoint.
	for _, entry := range entries {
		var stat unix.Stat_t
		dir := filepath.Join(shared, entry.Name())
		if failure := unix.Lstat(filepath.Join(dir, descriptionName), &stat); errors.Is(failure, fs.ErrNotExist) || failure == nil && stat.Nlink == 1 && !isHeld(shared, entry.Name()) {
			err = errors.Join(err, removeUnlessBusy(dir))
		}
	}
	return err
}

// isHeld asks each holder, since a copy of them all, as from a backup, may have lost its hard links.
func isHeld(shared, layer string) bool {
	top, name := filepath.Split(shared)
	holders, err := os.ReadDir(top)
	return err != nil || slices.ContainsFunc(holders, func(holder os.DirEntry) bool {
		_, err := os.Lstat(filepath.Join(top, holder.Name(), name, layer))
		return err == nil
	})
}

// removeUnlessBusy leaves a folder to another sweep that is at it.
func removeUnlessBusy(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil
	}
	return os.RemoveAll(path)
}
