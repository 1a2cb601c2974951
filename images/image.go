package images

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/images/internal/recipe"
	"github.com/hutch/hutch/internal/suggest"
)

// ErrMissing matches the error for an image that is not in the store.
var ErrMissing = errors.New("not installed")

// Image is an image in use. Until Close, no command removes its layers.
type Image struct {
	// Name is what it was acquired by.
	Name, Digest string
	// Layers are absolute paths of folders in overlayfs's format, top first.
	Layers []string
	// Env holds NAME=VALUE pairs.
	Env []string
	// Entrypoint followed by Cmd is the command that the image runs when it is given none. Both may be empty.
	Entrypoint, Cmd []string
	// User is NAME or UID, perhaps followed by :GROUP or :GID, and WorkingDir an absolute path. Either is "" if the image sets none.
	User, WorkingDir string

	store    *Store
	manifest manifest
	lock     *os.File
	// shiftedInUse holds a lock for each copy that ShiftedLayer has returned.
	shiftedInUse []*os.File
}

// Acquire returns the image that has a name or a digest.
func (s *Store) Acquire(nameOrDigest string) (*Image, error) {
	for tried := ""; ; {
		digest, err := s.digestFor(nameOrDigest)
		if err != nil {
			return nil, err
		}
		if digest == tried {
			return nil, s.missing(nameOrDigest)
		}
		image, err := s.hold(digest)
		if err == nil {
			image.Name = nameOrDigest
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return image, err
		}
		tried = digest // The name may have moved on, and its old image been pruned.
	}
}

func (s *Store) digestFor(nameOrDigest string) (string, error) {
	if isDigest(nameOrDigest) {
		return nameOrDigest, nil
	}
	found, err := s.readLabel(nameOrDigest)
	if errors.Is(err, fs.ErrNotExist) {
		return "", s.missing(nameOrDigest)
	}
	return found.Digest, err
}

func (s *Store) hold(digest string) (_ *Image, err error) {
	file := s.path(manifestsDir, hexOf(digest))
	lock, err := openLocked(file, os.O_RDONLY, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	var stat unix.Stat_t
	if err := unix.Fstat(int(lock.Fd()), &stat); err != nil {
		return nil, err
	}
	if stat.Nlink == 0 { // Prune had the lock first.
		return nil, fs.ErrNotExist
	}
	content, err := io.ReadAll(lock)
	if err != nil {
		return nil, err
	}
	var m manifest
	if digestOfBytes(content) != digest || json.Unmarshal(content, &m) != nil {
		return nil, fmt.Errorf("the file %s is %w: remove it, and install the image again", file, errDamaged)
	}
	image := &Image{Digest: digest, Layers: s.roots(m), Env: m.Env, Entrypoint: m.Entrypoint, Cmd: m.Cmd, User: m.User, store: s, manifest: m, lock: lock}
	if m.WorkingDir != "" {
		image.WorkingDir = path.Join("/", m.WorkingDir) // Other builders let a relative one through.
	}
	return image, nil
}

// Close ends the use of the image.
func (i *Image) Close() error {
	for _, lock := range i.shiftedInUse {
		release(lock)
	}
	i.shiftedInUse = nil
	if i.lock != nil {
		release(i.lock)
		i.lock = nil
	}
	return nil
}

func (s *Store) missing(name string) error {
	advice := `see "hutch image ls"`
	switch {
	case isDigest(name):
	case recipe.Stock(strings.ToLower(name)) != nil:
		advice = fmt.Sprintf(`run "hutch image build %s"`, strings.ToLower(name))
	case strings.ContainsAny(name, ":/") && CheckName(name) == nil:
		advice = fmt.Sprintf(`run "hutch image pull %s"`, name)
	default:
		installed, _ := s.names()
		advice = fmt.Sprintf(`the nearest name is %q; to add an image, run "hutch image build", "pull" or "import"`,
			suggest.Nearest(name, append(installed, recipe.StockNames()...)))
	}
	return fmt.Errorf("image %.200q is %w: %s", name, ErrMissing, advice)
}
