package images

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/internal/host"
)

type pin struct {
	Digest string `json:"digest"`
	Owner  string `json:"owner"`
}

// Pin keeps an image in the store, to be acquired by its digest, for as long as the folder owner exists.
func (s *Store) Pin(image *Image, owner string) error {
	owner, err := filepath.Abs(owner)
	if err != nil {
		return err
	}
	kept := pin{image.Digest, owner}
	path := s.path(pinsDir, hexOf(digestOf(kept)))
	return s.explain(s.locked(func() error {
		if _, err := s.pinned(); err != nil || exists(path) {
			return err
		}
		return s.writeJSON(path, kept)
	}))
}

// pinned returns the digests of pinned images, and drops the pins that have lapsed. The caller holds the store's lock.
func (s *Store) pinned() (digests []string, err error) {
	files, err := s.listDir(pinsDir)
	for _, file := range files {
		var kept pin
		if err := readJSON(s.path(pinsDir, file), &kept); err != nil {
			return nil, err
		}
		if _, err := os.Lstat(kept.Owner); !errors.Is(err, fs.ErrNotExist) {
			digests = append(digests, kept.Digest)
		} else if err := os.Remove(s.path(pinsDir, file)); err != nil {
			return nil, err
		}
	}
	return digests, err
}

// Pruned is what Prune freed.
type Pruned struct {
	Layers int   `json:"layers"`
	Bytes  int64 `json:"bytes"`
}

// Prune frees the layers that no name, job, session or unfinished import needs. It works on a full disk.
func (s *Store) Prune() (freed Pruned, err error) {
	if !exists(s.path(formatFile)) {
		return freed, nil
	}
	if err := host.CheckIDs(); err != nil {
		return freed, err
	}
	if err := s.Sweep(); err != nil {
		return freed, err
	}
	err = s.locked(func() error {
		needed, err := s.dropManifests()
		if err = errors.Join(err, s.forgetSteps()); err != nil {
			return err
		}
		ids, err := s.listDir(layersDir)
		for _, id := range ids {
			usage, _ := s.usageOf(id) // A damaged layer goes too.
			if !needed[id] || host.RunningKernel().StacksIDMappedLayers() {
				if dropped, err := s.dropShifted(id); err != nil {
					return err
				} else if dropped {
					freed.Bytes += usage.Bytes
				}
			}
			if needed[id] {
				continue
			}
			// It is now the scratch folder of a dead command, so a kill cannot leave half a layer.
			if err := os.Rename(s.path(layersDir, id), s.path(tmpDir, "work-"+id+"-"+rand.Text())); err != nil {
				return err
			}
			freed.Layers++
			freed.Bytes += usage.Bytes
		}
		// No power cut may bring back a layer whose files are gone.
		return errors.Join(err, durable.Sync(s.path(layersDir)))
	})
	return freed, errors.Join(err, s.Sweep())
}

// dropManifests removes the images that nothing needs, and returns the layers that are still needed.
func (s *Store) dropManifests() (map[string]bool, error) {
	wanted, err := s.wantedImages()
	if err != nil {
		return nil, err
	}
	ids, err := s.claims()
	if err != nil {
		return nil, err
	}
	files, err := s.listDir(manifestsDir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		path := s.path(manifestsDir, file)
		if !wanted[file] {
			if removed, err := removeUnlessHeld(path); err != nil {
				return nil, err
			} else if removed {
				continue
			}
		}
		var m manifest
		if err := readJSON(path, &m); err != nil {
			return nil, err
		}
		ids = append(ids, m.Layers...)
	}
	return hexSet(ids), durable.Sync(s.path(manifestsDir))
}

func (s *Store) wantedImages() (map[string]bool, error) {
	digests, err := s.pinned()
	if err != nil {
		return nil, err
	}
	names, err := s.names()
	for _, name := range names {
		found, err := s.readLabel(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		digests = append(digests, found.Digest)
	}
	return hexSet(digests), err
}

func removeUnlessHeld(path string) (bool, error) {
	lock, err := openLocked(path, os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer release(lock)
	return true, os.Remove(path)
}

func hexSet(digests []string) map[string]bool {
	set := map[string]bool{}
	for _, digest := range digests {
		set[hexOf(digest)] = true
	}
	return set
}
