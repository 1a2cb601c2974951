package container

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// The checks here look at a process from the host's /proc, so they rest on nothing that the sandbox says.

// PrivateNamespaces are those that a clone has for itself. The pid namespace comes first.
var PrivateNamespaces = []string{"pid", "mnt", "net", "ipc", "uts"}

// coveredPaths are the masked and read-only paths that this kernel has.
var coveredPaths = sync.OnceValue(func() []string {
	return slices.DeleteFunc(slices.Concat(maskedPaths, readOnlyPaths), func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	})
})

func checkClone(template, clone int) error {
	for _, name := range PrivateNamespaces {
		same, err := sameNamespace(name, template, clone)
		if err != nil {
			return err
		}
		if same {
			return fmt.Errorf("it shares the template's %s namespace", name)
		}
	}
	mounts, err := readProc(clone, "mounts")
	if err != nil {
		return err
	}
	for _, path := range coveredPaths() {
		if !strings.Contains(mounts, " "+path+" ") {
			return fmt.Errorf("nothing covers %s", path)
		}
	}
	return nil
}

// Fork is what must hold for a child of a warm interpreter before it is told of its job.
type Fork struct {
	// Guest is the pid of the sandbox's guest, and Parent that of the interpreter.
	Guest, Parent int
	ID            int
	Capabilities  uint64
	// Descriptors is how many it may hold.
	Descriptors int
}

// Check returns an error unless the process is confined in the guest's sandbox.
func (f Fork) Check(pid int) error {
	if err := f.checkStatus(pid); err != nil {
		return err
	}
	for _, name := range append([]string{"user"}, PrivateNamespaces...) {
		if same, err := sameNamespace(name, f.Guest, pid); err != nil || !same {
			return mismatch(err, "it is outside the sandbox's %s namespace", name)
		}
	}
	if same, err := sameNamespace("cgroup", f.Parent, pid); err != nil || same {
		return mismatch(err, "it shares the template's cgroup namespace")
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil || len(descriptors) != f.Descriptors {
		return mismatch(err, "it holds %d descriptors, not %d", len(descriptors), f.Descriptors)
	}
	return nil
}

func (f Fork) checkStatus(pid int) error {
	status, err := readProc(pid, "status")
	if err != nil {
		return err
	}
	parent, err := readProc(f.Parent, "status")
	if err != nil {
		return err
	}
	filters, _ := strconv.Atoi(statusField(parent, "Seccomp_filters"))
	// In its parent's session, it could signal the parent from inside its own pid namespace.
	if session, _, _ := strings.Cut(statusField(status, "NSsid"), "\t"); session != fmt.Sprint(pid) {
		return errors.New("it has no session of its own")
	}
	ids := strings.TrimSpace(strings.Repeat(fmt.Sprint(host.SandboxIDBase()+f.ID, "\t"), 4))
	held, none := fmt.Sprintf("%016x", f.Capabilities), fmt.Sprintf("%016x", 0)
	for _, field := range [][2]string{
		{"Uid", ids},
		{"Gid", ids},
		{"Groups", ""},
		{"Threads", "1"},
		{"PPid", fmt.Sprint(f.Parent)},
		{"CapPrm", held},
		{"CapEff", held},
		{"CapBnd", held},
		{"CapInh", none},
		{"CapAmb", none},
		{"NoNewPrivs", "1"},
		{"Seccomp_filters", fmt.Sprint(filters + 1)},
	} {
		if got := statusField(status, field[0]); got != field[1] {
			return fmt.Errorf("its %s is %q, not %q", field[0], got, field[1])
		}
	}
	return nil
}

func statusField(status, name string) string {
	_, rest, found := strings.Cut(status, "\n"+name+":")
	if !found {
		return "missing"
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// SharesMemory reports whether a process has a mapping through which its forks could write to each other.
func SharesMemory(pid int) (bool, error) {
	mappings, err := readProc(pid, "maps")
	return strings.Contains(mappings, " rw-s ") || strings.Contains(mappings, " rwxs "), err
}

// OpenNamespace opens one of a process's namespaces, such as "net".
func OpenNamespace(pid int, name string) (*os.File, error) {
	path := fmt.Sprintf("/proc/%d/ns/%s", pid, name)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func sameNamespace(name string, a, b int) (bool, error) {
	first, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", a, name))
	if err != nil {
		return false, err
	}
	second, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", b, name))
	return first == second, err
}

func readProc(pid int, name string) (string, error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(content), err
}

func mismatch(err error, format string, args ...any) error {
	if err != nil {
		return err
	}
	return fmt.Errorf(format, args...)
}
