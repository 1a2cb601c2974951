package overlay

/*
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <signal.h>

static int leave(void *unused) { return 0; }

// Returns a child in a new user namespace that has already exited. Until it is reaped, /proc still shows the namespace.
static int zombie_in_user_namespace(void)
{
	_Alignas(16) char stack[4096];
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int pid = clone(leave, stack + sizeof stack, CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES, 0), error = errno;
	pthread_sigmask(SIG_SETMASK, &before, 0);
	errno = error;
	return pid;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// sandboxIDs shifts an image's owners to a sandbox's.
var sandboxIDs = sync.OnceValues(func() (*os.File, error) {
	shift := fmt.Sprint(0, host.SandboxIDBase(), host.SandboxIDCount())
	return newIDMap(shift, shift)
})

// newIDMap returns a user namespace that serves only as the map of an idmapped mount.
func newIDMap(uids, gids string) (*os.File, error) {
	pid, err := C.zombie_in_user_namespace()
	if pid < 0 {
		return nil, fmt.Errorf("make a user namespace: %w: check the sysctl user.max_user_namespaces", err)
	}
	defer func() { _, _ = unix.Wait4(int(pid), nil, unix.WALL, nil) }()
	proc := fmt.Sprint("/proc/", pid)
	if err := errors.Join(os.WriteFile(proc+"/uid_map", []byte(uids), 0), os.WriteFile(proc+"/gid_map", []byte(gids), 0)); err != nil {
		return nil, err
	}
	return os.Open(proc + "/ns/user")
}

// ErrUnmapped matches the error for a layer whose owners no mount can shift.
var ErrUnmapped = errors.New("cannot map the owners of layers")

// mappedTree returns a detached mount of a layer that shows its files as a sandbox's.
func mappedTree(layer *os.File) (*os.File, error) {
	if host.LayerIDBase() == host.SandboxIDBase() {
		return cloneTree(layer, 0)
	}
	if !host.RunningKernel().StacksIDMappedLayers() {
		return nil, fmt.Errorf("before Linux 5.19 overlayfs %w", ErrUnmapped)
	}
	namespace, err := sandboxIDs()
	if err != nil {
		return nil, err
	}
	tree, err := cloneTree(layer, 0)
	if err != nil {
		return nil, err
	}
	if err := mapIDs(tree, namespace); err != nil {
		_ = tree.Close()
		return nil, fmt.Errorf("the file system of %s %w (%w)", layer.Name(), ErrUnmapped, err)
	}
	return tree, nil
}

// TryMapping returns the error that a stage would meet as it maps the owners of a layer in dir.
func TryMapping(dir string) error {
	layer, err := openDir(dir)
	if err != nil {
		return err
	}
	defer layer.Close()
	tree, err := mappedTree(layer)
	if err != nil {
		return err
	}
	return tree.Close()
}

func mapIDs(tree, namespace *os.File) error {
	return setAttributes(tree, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace.Fd())})
}

func setAttributes(tree *os.File, attributes unix.MountAttr) error {
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(int(tree.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes))
}

// HostTree returns a detached mount of a file or folder of the host, without setuid programs or devices. Where the file
// system allows, what belongs to the source's owner belongs inside to uid and gid, and mapped is true.
func HostTree(source *os.File, uid, gid int, writable bool) (tree *os.File, mapped bool, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(source.Fd()), &stat); err != nil {
		return nil, false, os.NewSyscallError("fstat", err)
	}
	if tree, err = cloneTree(source, unix.AT_RECURSIVE); err != nil {
		return nil, false, err
	}
	// These three have the same values as the flags of mount.
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	if !writable {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if err := setAttributes(tree, attributes); errors.Is(err, unix.ENOSYS) {
		defer tree.Close()
		restricted, err := restrictByRemounts(tree, uintptr(attributes.Attr_set))
		return restricted, false, err
	} else if err != nil {
		return nil, false, errors.Join(err, tree.Close())
	}
	base := host.SandboxIDBase()
	if namespace, err := newIDMap(fmt.Sprint(stat.Uid, base+uid, 1), fmt.Sprint(stat.Gid, base+gid, 1)); err == nil {
		mapped = mapIDs(tree, namespace) == nil
		_ = namespace.Close()
	}
	return tree, mapped, nil
}
