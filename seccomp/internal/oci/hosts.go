package oci

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// appliesHere follows an entry's includes and excludes. A job counts as having no capabilities: the few that root keeps
// hold only in its user namespace.
func (e entry) appliesHere() (bool, error) {
	included, err := kernelIsAtLeast(e.Includes.MinKernel)
	if err != nil {
		return false, err
	}
	excluded, err := kernelIsAtLeast(e.Excludes.MinKernel)
	if err != nil {
		return false, err
	}
	included = included && len(e.Includes.Caps) == 0 &&
		(len(e.Includes.Arches) == 0 || slices.Contains(e.Includes.Arches, runtime.GOARCH))
	excluded = excluded && e.Excludes.MinKernel != "" || slices.Contains(e.Excludes.Arches, runtime.GOARCH)
	return included && !excluded, nil
}

func kernelIsAtLeast(wanted string) (bool, error) {
	if wanted == "" {
		return true, nil
	}
	least, err := parseRelease(wanted)
	if err != nil {
		return false, fmt.Errorf(`minKernel %.20q is not a version such as "4.8"`, wanted)
	}
	var host unix.Utsname
	if err := unix.Uname(&host); err != nil {
		return false, fmt.Errorf("read the kernel's version: %w", err)
	}
	running, err := parseRelease(unix.ByteSliceToString(host.Release[:]))
	if err != nil {
		return false, fmt.Errorf("read the kernel's version: %w", err)
	}
	return slices.Compare(running, least) >= 0, nil
}

func parseRelease(release string) ([]int, error) {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return []int{major, minor}, err
}
