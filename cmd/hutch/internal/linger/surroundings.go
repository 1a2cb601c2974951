package linger

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// surroundings are the parts of a worker that each call replaces with its own.
type surroundings struct {
	args, env             []string
	stdin, stdout, stderr *os.File
	null                  *os.File
}

func ownSurroundings() (surroundings, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	return surroundings{os.Args, os.Environ(), os.Stdin, os.Stdout, os.Stderr, null}, err
}

// enter makes paths, variables and streams mean in this process what they mean in the caller.
func (c *Call) enter() error {
	// By its path, since an ordinary user's worker has mounts of its own, from which a descriptor would lead out.
	var folder unix.Stat_t
	if err := errors.Join(unix.Chdir(c.folder), unix.Stat(".", &folder)); err != nil {
		return err
	} else if folder.Dev != c.request.FolderDevice || folder.Ino != c.request.FolderInode {
		return errors.New("the working directory's path leads elsewhere")
	}
	// The same numbers make /dev/stdout and /dev/fd/N the caller's.
	for i, file := range c.files {
		number := int(c.request.FDs[i])
		if err := place(file, number); err != nil {
			return err
		}
		c.placed = append(c.placed, number)
	}
	if outer, set := os.LookupEnv(host.OuterUIDVariable); set {
		c.env = slices.Insert(c.env, 0, host.OuterUIDVariable+"="+outer)
	}
	setEnvironment(c.env)
	// These Files are the call's alone, so whatever keeps one cannot reach a later caller.
	os.Args, os.Stdin, os.Stdout, os.Stderr = c.args, c.files[0], c.files[1], c.files[2]
	return nil
}

// restore undoes enter, however far that got.
func (s surroundings) restore(after *Call) error {
	os.Args, os.Stdin, os.Stdout, os.Stderr = s.args, s.stdin, s.stdout, s.stderr
	setEnvironment(s.env)
	err := unix.Chdir("/")
	for _, number := range after.placed {
		switch {
		case number < len(streamNames):
			err = errors.Join(err, place(s.null, number))
		case number < reservedFDs:
			err = errors.Join(err, unix.Dup3(placeholderFD, number, unix.O_CLOEXEC))
		default:
			_ = unix.Close(number)
		}
	}
	return err
}

// place fails for a number that the worker uses itself.
func place(file *os.File, number int) (failure error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	err = raw.Control(func(fd uintptr) {
		if number < reservedFDs {
			failure = unix.Dup3(int(fd), number, unix.O_CLOEXEC)
			return
		}
		var lowest int
		if lowest, failure = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, number); failure == nil && lowest != number {
			failure = errors.Join(unix.EBUSY, unix.Close(lowest))
		}
	})
	return errors.Join(err, failure)
}

// setEnvironment lets the first of two settings of one name win, as it does at a start.
func setEnvironment(settings []string) {
	os.Clearenv()
	for _, setting := range slices.Backward(settings) {
		if name, value, named := strings.Cut(setting, "="); named {
			_ = os.Setenv(name, value) // It refuses only a name that nothing can look up.
		}
	}
}
