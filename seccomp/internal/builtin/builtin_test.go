package builtin

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

const dangerous = `
	unshare setns clone3 mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick move_mount open_tree open_tree_attr
	mount_setattr ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd kcmp bpf perf_event_open userfaultfd
	io_uring_setup io_uring_enter io_uring_register io_setup io_submit add_key request_key keyctl vmsplice memfd_secret
	open_by_handle_at name_to_handle_at fanotify_init modify_ldt iopl ioperm syslog acct quotactl quotactl_fd reboot
	kexec_load kexec_file_load init_module finit_module delete_module swapon swapoff settimeofday clock_settime clock_adjtime
	adjtimex sethostname setdomainname mbind move_pages migrate_pages remap_file_pages uselib vhangup listns`

// stricts holds every form of the strict profile.
func stricts() map[string]rule.Table {
	tables := map[string]rule.Table{"strict": Strict("")}
	for _, language := range []string{"python", "javascript", "java", "go", "bash", "r", "c", "cpp"} {
		tables["strict for "+language] = Strict(language)
	}
	return tables
}

func all() map[string]rule.Table {
	tables := stricts()
	tables["default"] = Default()
	return tables
}

func allows(table rule.Table, call string, args ...uint64) bool {
	var registers rule.Args
	copy(registers[:], args)
	return table.Decide(call, registers).Kind == rule.Allow
}

func TestDangerousCallsAreNeverAllowed(t *testing.T) {
	for profile, table := range all() {
		if table.Otherwise != rule.Denied {
			t.Errorf("%s is no allow list", profile)
		}
		for name := range strings.FieldsSeq(dangerous) {
			if !abi.Real(name) || WithFallbacks(table).MayAllow(name) {
				t.Errorf("%s allows %s, or there is no such call", profile, name)
			}
		}
	}
}

func TestCloneMakesNoNamespace(t *testing.T) {
	for profile, table := range all() {
		for _, flag := range []uint64{
			unix.CLONE_NEWNS, unix.CLONE_NEWCGROUP, unix.CLONE_NEWUTS, unix.CLONE_NEWIPC, unix.CLONE_NEWUSER, unix.CLONE_NEWPID, unix.CLONE_NEWNET,
		} {
			if allows(table, "clone", flag|uint64(unix.SIGCHLD)) || allows(table, "clone", flag|unix.CLONE_THREAD) {
				t.Errorf("%s allows clone with %#x", profile, flag)
			}
		}
		if !allows(table, "clone", unix.CLONE_THREAD|unix.CLONE_VM|unix.CLONE_SIGHAND) {
			t.Errorf("%s allows no thread", profile)
		}
	}
}

func TestOnlyOrdinarySocketsAreAllowed(t *testing.T) {
	ordinary := [][3]uint64{
		{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_TCP},
		{unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_UDP},
		{unix.AF_INET6, unix.SOCK_STREAM, unix.IPPROTO_TCP},
		{unix.AF_INET6, unix.SOCK_DGRAM, unix.IPPROTO_UDP},
	}
	for profile, table := range all() {
		for n := range uint64(64 * 12 * 264) {
			family, kind, protocol := n%64, n/64%12, n/64/12
			want := family == unix.AF_UNIX
			if profile == "default" {
				want = want || family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE ||
					slices.ContainsFunc(ordinary, func(o [3]uint64) bool { return o[0] == family && o[1] == kind && (o[2] == protocol || protocol == 0) })
			}
			if allows(table, "socket", family, kind|unix.SOCK_CLOEXEC, protocol) != want {
				t.Fatalf("%s: socket(%d, %d, %d) allowed: %t", profile, family, kind, protocol, !want)
			}
			if family != unix.AF_UNIX && allows(table, "socketpair", family, kind, protocol) {
				t.Fatalf("%s allows socketpair(%d, %d, %d)", profile, family, kind, protocol)
			}
		}
	}
}

func TestTerminalInjectionIsDeniedWhateverTheUpperBits(t *testing.T) {
	for profile, table := range all() {
		for _, request := range []uint64{unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD} {
			if allows(table, "ioctl", 0, request) || allows(table, "ioctl", 0, request|1<<32) {
				t.Errorf("%s allows ioctl %#x", profile, request)
			}
		}
	}
}

func TestStrictStartsNothing(t *testing.T) {
	for profile, table := range stricts() {
		for _, name := range []string{"fork", "vfork", "execve", "execveat", "listen", "accept", "accept4", "bind"} {
			if table.MayAllow(name) {
				t.Errorf("%s allows %s", profile, name)
			}
		}
		if allows(table, "clone", uint64(unix.SIGCHLD)) || allows(table, "clone", unix.CLONE_VM|unix.CLONE_VFORK) {
			t.Errorf("%s allows a new process", profile)
		}
	}
}

// A forked interpreter keeps default's filter below its own, so a permission that default lacks would be lost there.
func TestStrictIsPartOfDefault(t *testing.T) {
	whole := Default()
	for profile, table := range stricts() {
		for name, rules := range table.Calls {
			for _, r := range rules {
				if r.Allows() && !slices.ContainsFunc(whole.Calls[name], r.Equal) {
					t.Errorf("%s has a rule for %s that default lacks: %s", profile, name, r.Describe(name))
				}
			}
		}
	}
}

func TestEachNameIsListedOnceAndIsACall(t *testing.T) {
	known := slices.Concat(abi.CallsOf(libseccomp.ArchAMD64), abi.CallsOf(libseccomp.ArchARM64))
	seen := map[string]bool{}
	for _, list := range []string{Timing, computing, files, connected, processes, sharing, fileTools, optional} {
		for name := range strings.FieldsSeq(list) {
			if seen[name] || !slices.Contains(known, name) {
				t.Errorf("%s is listed twice, or neither amd64 nor arm64 has it", name)
			}
			seen[name] = true
		}
	}
}

// arm64 has only the newer form of these calls, so a profile with the older alone would fail there.
func TestARM64HasEveryPermissionOfAMD64(t *testing.T) {
	successors := map[string]string{
		"access": "faccessat", "alarm": "setitimer", "arch_prctl": "prctl", "chmod": "fchmodat", "chown": "fchownat",
		"creat": "openat", "dup2": "dup3", "epoll_create": "epoll_create1", "epoll_wait": "epoll_pwait", "eventfd": "eventfd2",
		"fork": "clone", "futimesat": "utimensat", "getdents": "getdents64", "getpgrp": "getpgid", "inotify_init": "inotify_init1",
		"lchown": "fchownat", "link": "linkat", "lstat": "newfstatat", "mkdir": "mkdirat", "mknod": "mknodat", "open": "openat",
		"pause": "ppoll", "pipe": "pipe2", "poll": "ppoll", "readlink": "readlinkat", "rename": "renameat", "rmdir": "unlinkat",
		"select": "pselect6", "signalfd": "signalfd4", "stat": "newfstatat", "symlink": "symlinkat", "time": "clock_gettime",
		"unlink": "unlinkat", "utime": "utimensat", "utimes": "utimensat", "vfork": "clone",
	}
	arm64 := abi.CallsOf(libseccomp.ArchARM64)
	for profile, table := range all() {
		for _, name := range table.Names() {
			successor := successors[name]
			if !slices.Contains(arm64, name) && (!slices.Contains(arm64, successor) || !table.MayAllow(successor)) {
				t.Errorf("%s allows %s, and nothing in its place on arm64", profile, name)
			}
		}
	}
}

func TestFallbacksLeaveAnAuthorsChoiceAlone(t *testing.T) {
	table := rule.NewTable()
	allow(table, "io_uring_setup")
	table = WithFallbacks(table)
	if !allows(table, "io_uring_setup") || table.Decide("clone3", rule.Args{}) != rule.Absent || table.Decide("ptrace", rule.Args{}) != rule.Denied {
		t.Errorf("got %+v", table)
	}
}

func TestSetIDGuardDeniesThoseBitsAlone(t *testing.T) {
	table, random := SetIDGuard().Over(Default()), rand.New(rand.NewPCG(1, 3))
	for range 200 {
		mode := random.Uint64N(0o10000)
		for i, allowed := range []bool{
			allows(table, "chmod", 0, mode), allows(table, "fchmod", 0, mode), allows(table, "creat", 0, mode),
			allows(table, "fchmodat", 0, 0, mode), allows(table, "fchmodat2", 0, 0, mode),
			allows(table, "mknod", 0, mode|unix.S_IFREG), allows(table, "mknodat", 0, 0, mode|unix.S_IFREG),
			allows(table, "open", 0, unix.O_CREAT, mode), allows(table, "openat", 0, 0, unix.O_CREAT, mode),
			allows(table, "open", 0, unix.O_TMPFILE, mode), allows(table, "openat", 0, 0, unix.O_TMPFILE, mode),
		} {
			if allowed != (mode&(unix.S_ISUID|unix.S_ISGID) == 0) {
				t.Fatalf("call %d with mode %#o allowed: %t", i, mode, allowed)
			}
		}
		if !allows(table, "openat", 0, 0, unix.O_DIRECTORY, mode) || table.MayAllow("openat2") {
			t.Fatalf("an unused mode %#o is refused, or openat2 is allowed", mode)
		}
	}
}
