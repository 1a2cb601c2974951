package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Unfit is something that the host lacks, and what its operator can do about it.
type Unfit struct{ Problem, Remedy string }

func (u *Unfit) Error() string { return u.Problem + ": " + u.Remedy }

// RefusedProcess is in the message of a job that failed after that happened. The reason stays that of the job's own end.
const RefusedProcess = "a cgroup around hutch refused it a process or thread"

// NamespaceError is why an ordinary user's hutch could not enter its user namespace. It is set before main goes on.
var NamespaceError error

// CheckIDs returns an error unless this process can make and remove files that belong to a sandbox's ids.
func CheckIDs() error {
	if NamespaceError == nil && os.Geteuid() != 0 {
		return errors.New("an ordinary user's program must call sandbox.Init first in main")
	}
	return NamespaceError
}

// CheckLayerStorage returns an error for a folder that cannot hold a layer's deletions, or lie above one in a build.
func CheckLayerStorage(dir string) error {
	var system unix.Statfs_t
	if err := unix.Statfs(dir, &system); errors.Is(err, unix.ENOENT) && dir != filepath.Dir(dir) {
		return CheckLayerStorage(filepath.Dir(dir))
	} else if system.Type != unix.OVERLAYFS_SUPER_MAGIC {
		return nil
	}
	return &Unfit{
		Problem: fmt.Sprintf("%s is on an overlay, as a container's own files are, which cannot hold image builds, checkpoints or images with deletions", dir),
		Remedy:  "give $HUTCH_HOME a volume, as with --volume hutch:/var/lib/hutch",
	}
}

// InContainer reports whether a container engine has left its mark on this system.
func InContainer() bool {
	for _, mark := range []string{"/.dockerenv", "/run/.containerenv", "/run/systemd/container"} {
		if _, err := os.Stat(mark); err == nil {
			return true
		}
	}
	return os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}

// UnderSystemd reports whether systemd manages this system.
func UnderSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// Sysctl returns a setting of the kernel, such as "user.max_user_namespaces", or "" if this kernel has none.
func Sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}
