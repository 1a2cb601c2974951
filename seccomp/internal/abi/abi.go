// Package abi knows the names and numbers of system calls. It asks libseccomp, and adds what older releases lack.
package abi

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

const (
	// X32Bit marks a call through the x32 entry point, which shares amd64's architecture word.
	X32Bit = 0x40000000
	// firstRecent is the number of the first call in recent.
	firstRecent = 424
	// recent lists the calls after Linux 5.0 in order. They have the same numbers on every architecture.
	recent = `pidfd_send_signal io_uring_setup io_uring_enter io_uring_register open_tree move_mount fsopen fsconfig
		fsmount fspick pidfd_open clone3 close_range openat2 pidfd_getfd faccessat2 process_madvise epoll_pwait2
		mount_setattr quotactl_fd landlock_create_ruleset landlock_add_rule landlock_restrict_self memfd_secret
		process_mrelease futex_waitv set_mempolicy_home_node
		cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount listmount
		lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat listxattrat removexattrat
		open_tree_attr file_getattr file_setattr listns rseq_slice_yield`
	// recentOnSome lists the recent calls that only some architectures have.
	recentOnSome = "uretprobe uprobe riscv_hwprobe"
)

// Native returns the word by which seccomp knows this architecture, or 0 for one that hutch has no tables for.
func Native() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	}
	return 0
}

// Calls holds the name of each of this architecture's calls at its number, and "" where there is none.
var Calls = sync.OnceValue(func() []string { return CallsOf(libseccomp.ArchNative) })

// CallsOf is Calls for any architecture.
func CallsOf(arch libseccomp.ScmpArch) []string {
	names := make([]string, firstRecent)
	for number := range names {
		names[number], _ = libseccomp.ScmpSyscall(number).GetNameByArch(arch) // An unused number has no name.
	}
	if arch == libseccomp.ArchAMD64 || arch == libseccomp.ArchNative && runtime.GOARCH == "amd64" {
		names[335], names[336] = "uretprobe", "uprobe"
	}
	return append(names, strings.Fields(recent)...)
}

// Real reports whether any architecture has a call of this name.
func Real(name string) bool {
	// libseccomp answers with a negative number for a call that only other architectures have.
	if _, err := libseccomp.GetSyscallFromName(name); err == nil && !strings.ContainsRune(name, 0) {
		return true
	}
	return slices.Contains(strings.Fields(recent+" "+recentOnSome), name)
}

// Name names a call as a filter sees it, and reports whether it came through the native entry point.
// Whatever numbers a program tries, there are only so many names.
func Name(arch uint32, number int32) (name string, native bool) {
	switch {
	case arch == unix.AUDIT_ARCH_I386:
		return foreignName("i386", libseccomp.ArchX86, number), false
	case arch == unix.AUDIT_ARCH_ARM:
		return foreignName("arm", libseccomp.ArchARM, number), false
	case arch == unix.AUDIT_ARCH_X86_64 && number >= X32Bit:
		return foreignName("x32", libseccomp.ArchX32, number), false
	case arch == Native() && number >= 0 && int(number) < len(Calls()) && Calls()[number] != "":
		return Calls()[number], true
	}
	return "unknown", false
}

func foreignName(entry string, arch libseccomp.ScmpArch, number int32) string {
	name, err := libseccomp.ScmpSyscall(number).GetNameByArch(arch)
	if err != nil || number < 0 {
		name = "unknown"
	}
	return entry + ":" + name
}
