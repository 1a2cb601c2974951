package host

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"
)

// Kernel is a release of Linux, such as 6.1.0-18-amd64.
type Kernel string

// RunningKernel returns this host's.
func RunningKernel() Kernel {
	var names unix.Utsname
	_ = unix.Uname(&names)
	return Kernel(unix.ByteSliceToString(names.Release[:]))
}

// Before reports whether the release is older than a version.
func (k Kernel) Before(major, minor int) bool {
	var ownMajor, ownMinor int
	_, _ = fmt.Sscanf(string(k), "%d.%d", &ownMajor, &ownMinor)
	return cmp.Or(ownMajor-major, ownMinor-minor) < 0
}

// StacksIDMappedLayers reports whether overlayfs takes idmapped mounts as layers. Linux could make them from 5.12 on.
func (k Kernel) StacksIDMappedLayers() bool { return !k.Before(5, 19) }
