// Package watch follows changes to folders of a sandbox's root, which is hostile, through inotify.
package watch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	// maxFolders is for all of a session's watchers, which draw on the allowance of the host's account.
	maxFolders = 8192
	// maxBytes bounds the names of a watcher's folders, and again its unread events.
	maxBytes  = 4 << 20
	eventCost = 64

	mask = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_MODIFY | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_ATTRIB |
		unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR
)

var (
	errTooManyFolders = job.Invalid("too_many_entries", "a session's watchers follow at most %d folders, with %d MiB of names for each: stop one, or watch a smaller folder", maxFolders, maxBytes>>20)
	errTooManyEvents  = job.Invalid("too_many_events", "the watcher has ended, since more changed than it could keep: read its events sooner, or watch less")
)

// Watcher keeps the events of one folder until they are taken.
type Watcher struct {
	root      inroot.Root
	top       string
	recursive bool
	fd        int
	inotify   *os.File
	// folders has the name, below top, for each watch descriptor.
	folders     map[int]string
	folderBytes int
	// allFolders counts those of the other watchers too.
	allFolders *atomic.Int64

	mutex      sync.Mutex
	events     []wire.FileEvent
	eventBytes int
	err        error
	changed    chan struct{}
}

// New starts to watch a clean, absolute path. The caller must Run it, and Add it.
func (s *Set) New(root inroot.Root, top string, recursive bool) (*Watcher, error) {
	if !root.Exists(top) {
		return nil, job.Invalid("file_missing", "cannot watch %.200q, which is not there: check the path", top)
	} else if !root.Is(top, unix.S_IFDIR) {
		return nil, job.Invalid("bad_input", "cannot watch %.200q, which is no folder: watch the folder that it is in", top)
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, job.Invalid("too_many_watchers", "the host has no room for another watcher (%v): raise fs.inotify.max_user_instances", err)
	}
	w := &Watcher{
		root: root, top: top, recursive: recursive, fd: fd, inotify: os.NewFile(uintptr(fd), "inotify"),
		folders: map[int]string{}, allFolders: &s.folders, changed: make(chan struct{}, 1),
	}
	if err := w.add(".", false); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// add watches a folder and, if the Watcher is recursive, those below it. With isNew, what they hold counts as created:
// it may have come before the watch did.
func (w *Watcher) add(name string, isNew bool) error {
	flags := unix.O_RDONLY | unix.O_DIRECTORY
	if name != "." {
		flags |= unix.O_NOFOLLOW
	}
	dir, err := w.root.Descriptor(path.Join(w.top, name), flags)
	if err != nil {
		return nil // It is no folder, or has gone again.
	}
	var children []string
	watch, err := unix.InotifyAddWatch(w.fd, dirfd.Path(dir), mask)
	if err == nil && w.recursive {
		children, _, err = dirfd.Names(dir, maxBytes)
	}
	unix.Close(dir)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, dirfd.ErrTooManyNames):
		return errTooManyFolders
	case err != nil:
		return job.Invalid("too_many_watchers", "cannot watch %.200q (%v): raise the host's fs.inotify.max_user_watches", name, err)
	}
	w.forget(watch)
	cost := len(name)
	for _, child := range children {
		cost += len(child)
	}
	// The children count only while they are held here.
	defer func() { w.folderBytes -= cost - len(name) }()
	if w.folders[watch], w.folderBytes = name, w.folderBytes+cost; w.allFolders.Add(1) > maxFolders || w.folderBytes > maxBytes {
		return errTooManyFolders
	}
	for _, child := range children {
		if child = path.Join(name, child); isNew {
			err = w.queue(child, "create")
		}
		if err == nil {
			err = w.add(child, isNew)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Watcher) forget(watch int) {
	if name, known := w.folders[watch]; known {
		w.folderBytes -= len(name)
		w.allFolders.Add(-1)
		delete(w.folders, watch)
	}
}

func (w *Watcher) close() error {
	w.allFolders.Add(-int64(len(w.folders)))
	return w.inotify.Close()
}

// Run returns when ctx ends or the Watcher fails. It uses the root until then.
func (w *Watcher) Run(ctx context.Context) {
	defer w.close()
	defer context.AfterFunc(ctx, func() { _ = w.inotify.SetReadDeadline(time.Now()) })()
	var err error
	for buffer := make([]byte, 64<<10); err == nil; {
		var size int
		size, err = w.inotify.Read(buffer)
		for raw := buffer[:size]; err == nil && len(raw) >= unix.SizeofInotifyEvent; {
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(raw[12:]))
			name := bytes.TrimRight(raw[unix.SizeofInotifyEvent:end], "\x00")
			err = w.handle(int(int32(binary.NativeEndian.Uint32(raw))), binary.NativeEndian.Uint32(raw[4:]), string(name))
			raw = raw[end:]
		}
		w.wake()
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.err = err
	w.wake()
}

func (w *Watcher) handle(watch int, bits uint32, child string) error {
	folder, known := w.folders[watch]
	name, isFolder := path.Join(folder, child), bits&unix.IN_ISDIR != 0 && child != ""
	switch {
	case bits&unix.IN_Q_OVERFLOW != 0:
		return errTooManyEvents
	case bits&unix.IN_IGNORED != 0:
		w.forget(watch)
	case !known, child == "" && folder != ".": // Its parent tells the same.
	case bits&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		if err := w.queue(name, "create"); err != nil || !isFolder || !w.recursive {
			return err
		}
		return w.add(name, bits&unix.IN_CREATE != 0)
	case bits&(unix.IN_MOVED_FROM|unix.IN_MOVE_SELF) != 0:
		if isFolder {
			w.dropBelow(name)
		}
		return w.queue(name, "rename")
	case bits&(unix.IN_DELETE|unix.IN_DELETE_SELF) != 0:
		return w.queue(name, "remove")
	case bits&unix.IN_MODIFY != 0:
		return w.queue(name, "write")
	case bits&unix.IN_ATTRIB != 0:
		return w.queue(name, "chmod")
	}
	return nil
}

func (w *Watcher) dropBelow(name string) {
	for watch, folder := range w.folders {
		if strings.HasPrefix(folder+"/", name+"/") {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(watch))
			w.forget(watch)
		}
	}
}

func (w *Watcher) queue(name, kind string) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	event := wire.FileEvent{Name: name, Path: path.Join(w.top, name), Type: kind}
	if last := len(w.events) - 1; last >= 0 && w.events[last] == event {
		return nil
	}
	if w.eventBytes += len(event.Name) + len(event.Path) + eventCost; w.eventBytes > maxBytes {
		return errTooManyEvents
	}
	w.events = append(w.events, event)
	return nil
}

func (w *Watcher) wake() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// Changed gets a value when there may be more to Take.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// Take returns the events since it was last called. Once there are none left, it says why the Watcher ended, if it has.
func (w *Watcher) Take() ([]wire.FileEvent, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	events := w.events
	if w.events, w.eventBytes = nil, 0; len(events) > 0 {
		return events, nil
	}
	return nil, w.err
}
