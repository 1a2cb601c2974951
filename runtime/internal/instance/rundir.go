package instance

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/rootfs/workspace"
	"github.com/hutch/hutch/runtime/internal/cgroup"
)

const (
	recordName    = "record.json"
	recordVersion = 1
)

// A runDir is the folder of one Base. Its lock shows that the owner is alive, and its record tells a later
// command what to clear if not. Mounts and loop devices need no record, since they end with the owner.
type runDir struct {
	path string
	lock *os.File
}

type record struct {
	Version int      `json:"version"`
	Cgroups []string `json:"cgroups"`
}

func newRunDir(home string, groups *cgroup.Host) (*runDir, error) {
	parent := filepath.Join(home, "run")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, fmt.Errorf("%w: set $HUTCH_HOME to a folder that you can write to", err)
	}
	for {
		d := &runDir{path: filepath.Join(parent, strings.ToLower(rand.Text()[:16]))}
		if err := os.Mkdir(d.path, 0o700); err != nil {
			return nil, err
		}
		// Until it is locked, a sweep takes the folder for a dead owner's.
		if err := d.acquire(unix.LOCK_EX); errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		content, _ := json.Marshal(record{recordVersion, groups.Dirs(d.cgroupName())})
		if err := os.WriteFile(filepath.Join(d.path, recordName), content, 0o600); err != nil {
			return nil, errors.Join(err, d.remove())
		}
		return d, nil
	}
}

func (d *runDir) cgroupName() string { return "hutch-" + filepath.Base(d.path) }

func (d *runDir) acquire(how int) (err error) {
	if d.lock, err = os.OpenFile(d.path, os.O_RDONLY|unix.O_DIRECTORY, 0); err != nil {
		return err
	}
	if err = unix.Flock(int(d.lock.Fd()), how); err == nil {
		_, err = os.Lstat(d.path)
	}
	if err != nil {
		_ = d.lock.Close()
	}
	return err
}

// remove keeps the folder, for a later sweep, unless its cgroups have gone.
func (d *runDir) remove() error {
	defer d.lock.Close()
	// A record that is missing or cut short was being written, so nothing had been made.
	var saved record
	content, _ := os.ReadFile(filepath.Join(d.path, recordName))
	if json.Unmarshal(content, &saved) == nil && saved.Version > recordVersion {
		return nil
	}
	ours := slices.DeleteFunc(saved.Cgroups, func(dir string) bool { return filepath.Base(dir) != d.cgroupName() })
	if err := cgroup.Destroy(ours); err != nil {
		return err
	}
	return os.RemoveAll(d.path)
}

// Sweep clears what the sandboxes of dead owners have left.
func Sweep(home string) error {
	workspace.Sweep(home)
	if store, err := images.Open(home); err == nil {
		_ = store.Sweep() // The image commands report what cannot be cleared.
	}
	entries, _ := os.ReadDir(filepath.Join(home, "run"))
	if len(entries) == 0 {
		return nil
	}
	if err := host.CheckIDs(); err != nil {
		return err
	}
	var failures []error
	for _, entry := range entries {
		if d := (&runDir{path: filepath.Join(home, "run", entry.Name())}); d.acquire(unix.LOCK_EX|unix.LOCK_NB) == nil {
			failures = append(failures, d.remove())
		}
	}
	return errors.Join(failures...)
}

// emptyLayer stands in for an image. It lies in the state directory, and so is mounted as real layers are.
func (d *runDir) emptyLayer() ([]string, error) {
	path := filepath.Join(d.path, "empty")
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, err
	}
	return []string{path}, os.Lchown(path, host.LayerIDBase(), host.LayerIDBase())
}
