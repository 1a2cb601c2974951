package images

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/internal/host"
)

// shiftedDir lies beside a layer's root. The root never changes, so one store serves hosts that need the copy and hosts that do not.
const shiftedDir = "shifted"

// ShiftedLayer returns a copy of one of Layers that belongs to a sandbox's ids, for a host that cannot show the layer
// itself that way. The first call makes the copy. It lasts at least until Close.
func (i *Image) ShiftedLayer(root string) (string, error) {
	inUse, err := openLocked(root, os.O_RDONLY, unix.LOCK_SH)
	if err != nil {
		return "", err
	}
	i.shiftedInUse = append(i.shiftedInUse, inUse)
	shifted := filepath.Join(filepath.Dir(root), shiftedDir)
	if exists(shifted) {
		return shifted, nil
	}
	if err := i.store.shift(root, shifted); err != nil {
		return "", fmt.Errorf("copy image %q for this host, which cannot map its owners: %w", i.Name, i.store.explain(err))
	}
	return shifted, nil
}

func (s *Store) shift(root, shifted string) error {
	// Jobs that start together wait for one copy.
	making, err := openLocked(filepath.Dir(root), os.O_RDONLY, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer release(making)
	if exists(shifted) {
		return nil
	}
	work, err := s.newScratch()
	if err != nil {
		return err
	}
	defer func() { _ = work.remove() }() // What cannot be removed now, the next command sweeps.
	ctx, draft := context.Background(), filepath.Join(work.dir, shiftedDir)
	if err := layer.Shift(ctx, folder(ctx, root), draft, host.SandboxIDBase()); err != nil {
		return err
	}
	// Without this, a power cut could leave a copy with empty files.
	if err := unix.Syncfs(int(work.lock.Fd())); err != nil {
		return err
	}
	return os.Rename(draft, shifted)
}

// dropShifted discards a layer's copy, unless a sandbox uses it, and reports whether it did. The caller holds the store's
// lock, and sweeps afterwards.
func (s *Store) dropShifted(id string) (bool, error) {
	shifted := s.path(layersDir, id, shiftedDir)
	if !exists(shifted) {
		return false, nil
	}
	unused, err := openLocked(s.layerRoot(id), os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.ENOENT) { // A damaged layer goes whole.
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer release(unused)
	return true, os.Rename(shifted, s.path(tmpDir, "work-"+id+"-"+rand.Text()))
}
