package integration

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// sandboxLog learns the id of each sandbox of one home from the folders that appear in run/. That tells this home's
// cgroups and processes from those of any other hutch on the machine, even after the folders have gone.
type sandboxLog struct {
	t       *testing.T
	inotify int
	mutex   sync.Mutex
	ids     []string
}

func watchSandboxes(t *testing.T, home string) *sandboxLog {
	t.Helper()
	run := filepath.Join(home, "run")
	check(t, os.Mkdir(run, 0o711))
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	check(t, err)
	t.Cleanup(func() { check(t, unix.Close(inotify)) })
	_, err = unix.InotifyAddWatch(inotify, run, unix.IN_CREATE|unix.IN_MOVED_TO)
	check(t, err)
	return &sandboxLog{t: t, inotify: inotify}
}

// all returns the id of every sandbox so far.
func (l *sandboxLog) all() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	buffer := make([]byte, 16<<10)
	for {
		size, err := unix.Read(l.inotify, buffer)
		if errors.Is(err, unix.EAGAIN) {
			return slices.Clone(l.ids)
		}
		check(l.t, err)
		for events := buffer[:size]; len(events) > 0; {
			var event unix.InotifyEvent
			start, err := binary.Decode(events, binary.NativeEndian, &event)
			check(l.t, err)
			end := start + int(event.Len)
			if event.Mask&unix.IN_Q_OVERFLOW != 0 {
				l.t.Error("lost count of the sandboxes: call sandboxes.all now and then")
			} else if event.Mask&unix.IN_ISDIR != 0 {
				l.ids = append(l.ids, unix.ByteSliceToString(events[start:end]))
			}
			events = events[end:]
		}
	}
}

// checkNothingLeft fails the test if anything of this home's sandboxes remains. It allows a while for what the kernel
// and systemd release in their own time, such as loop devices and scopes.
func (h *home) checkNothingLeft() {
	h.t.Helper()
	var left []string
	if !within(slow(time.Minute), func() bool { left = h.leftovers(); return len(left) == 0 }) {
		h.t.Errorf("left behind:\n%s", strings.Join(left, "\n"))
	}
}

func (h *home) leftovers() []string {
	return slices.Concat(h.processes(), h.cgroups(), h.mounts(), h.loopDevices(), h.temporaryFiles())
}

// processes describes the live processes of this home: hutch's own, and those in its sandboxes.
func (h *home) processes() (found []string) {
	ids := h.sandboxes.all()
	for _, dir := range glob("/proc/[0-9]*") {
		ours := namesSandbox(contentOf(dir+"/cgroup"), ids) || strings.Contains(contentOf(dir+"/environ"), "HUTCH_HOME="+h.Dir+"\x00")
		if ours && !strings.Contains(contentOf(dir+"/stat"), ") Z ") {
			found = append(found, "process "+filepath.Base(dir)+" "+strings.ReplaceAll(contentOf(dir+"/cmdline"), "\x00", " "))
		}
	}
	return found
}

// cgroups returns the path of the top cgroup of each of this home's sandboxes, in each hierarchy.
func (h *home) cgroups() (found []string) {
	ids := h.sandboxes.all()
	// The only errors are groups that others remove meanwhile.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && namesSandbox(entry.Name(), ids) {
			found = append(found, path)
			return fs.SkipDir
		}
		return nil
	})
	return found
}

func (h *home) mounts() (found []string) {
	for line := range strings.Lines(contentOf("/proc/self/mountinfo")) {
		if strings.Contains(line, h.Base+"/") {
			found = append(found, "mount "+strings.TrimSpace(line))
		}
	}
	return found
}

func (h *home) loopDevices() (found []string) {
	ids := h.sandboxes.all()
	for _, path := range glob("/sys/block/loop*/loop/backing_file") {
		file := strings.TrimSpace(contentOf(path))
		if strings.Contains(file, h.Base+"/") || slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(file, "/"+id+"/") }) {
			found = append(found, path+" "+file)
		}
	}
	return found
}

func (h *home) temporaryFiles() []string {
	sandboxes := slices.DeleteFunc(glob(h.Dir+"/run/*"), func(path string) bool { return strings.HasSuffix(path, "lock") })
	return slices.Concat(sandboxes, glob(h.Dir+"/tmp/*"), glob(h.Temp+"/*"))
}

func namesSandbox(text string, ids []string) bool {
	return slices.ContainsFunc(strings.Split(text, "hutch-")[1:], func(rest string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(rest, id) })
	})
}

// contentOf returns "" for a file that cannot be read, as those of a process that has just ended.
func contentOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func glob(pattern string) []string {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		panic(err)
	}
	return paths
}
