package integration

import (
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// guard is something that a job tries, as an expression for testdata/isolation/probe.py, and what must come of it.
type guard struct {
	name, attempt string
	// outcome is the value or the errno, and asRoot is root's where that differs.
	outcome, asRoot string
	// denial is the name in the Result. It shows that the filter refused the call, and not the kernel behind it.
	denial string
}

func attemptCall(number int, args ...any) string {
	return fmt.Sprintf("call(%d"+strings.Repeat(", %v", len(args))+")", append([]any{number}, args...)...)
}

func denied(group, call string, number int, args ...any) guard {
	return guard{name: group + "/" + call, attempt: attemptCall(number, args...), outcome: "EPERM", denial: call}
}

func absent(group, call string, number int, args ...any) guard {
	return guard{name: group + "/" + call, attempt: attemptCall(number, args...), outcome: "ENOSYS"}
}

// filterGuards are those of the built-in profiles.
func filterGuards() []guard {
	const upperBits = 1 << 32
	guards := []guard{
		denied("namespaces", "unshare", unix.SYS_UNSHARE, unix.CLONE_NEWUSER),
		denied("namespaces/cgroup", "unshare", unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP),
		denied("namespaces", "setns", unix.SYS_SETNS, -1),
		absent("namespaces", "clone3", unix.SYS_CLONE3),
		denied("mounts", "mount", unix.SYS_MOUNT),
		denied("mounts", "umount2", unix.SYS_UMOUNT2),
		denied("mounts", "pivot_root", unix.SYS_PIVOT_ROOT),
		denied("mounts", "chroot", unix.SYS_CHROOT),
		denied("mounts", "fsopen", unix.SYS_FSOPEN),
		denied("mounts", "open_tree", unix.SYS_OPEN_TREE),
		denied("mounts", "move_mount", unix.SYS_MOVE_MOUNT),
		denied("mounts", "mount_setattr", unix.SYS_MOUNT_SETATTR),
		denied("mounts", "open_by_handle_at", unix.SYS_OPEN_BY_HANDLE_AT),
		denied("tracing", "ptrace", unix.SYS_PTRACE, unix.PTRACE_CONT, "os.getpid()"),
		denied("tracing", "process_vm_readv", unix.SYS_PROCESS_VM_READV),
		denied("tracing", "process_vm_writev", unix.SYS_PROCESS_VM_WRITEV),
		denied("tracing", "pidfd_getfd", unix.SYS_PIDFD_GETFD, -1),
		denied("kernel", "bpf", unix.SYS_BPF, -1),
		denied("kernel", "userfaultfd", unix.SYS_USERFAULTFD, -1),
		denied("kernel", "perf_event_open", unix.SYS_PERF_EVENT_OPEN),
		denied("kernel", "vmsplice", unix.SYS_VMSPLICE, -1),
		denied("kernel", "syslog", unix.SYS_SYSLOG, -1),
		denied("kernel", "finit_module", unix.SYS_FINIT_MODULE, -1),
		absent("kernel", "io_uring_setup", unix.SYS_IO_URING_SETUP),
		absent("kernel", "io_uring_enter", unix.SYS_IO_URING_ENTER, -1),
		absent("kernel", "io_uring_register", unix.SYS_IO_URING_REGISTER, -1),
		denied("keyrings", "add_key", unix.SYS_ADD_KEY),
		denied("keyrings", "request_key", unix.SYS_REQUEST_KEY),
		denied("keyrings", "keyctl", unix.SYS_KEYCTL, -1),
		denied("sockets/upper bits", "socket", unix.SYS_SOCKET, upperBits|unix.AF_VSOCK, unix.SOCK_STREAM),
		denied("sockets/raw", "socket", unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP),
		denied("sockets/SCTP", "socket", unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP),
		denied("sockets/netfilter", "socket", unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER),
		denied("sockets/TIPC", "socketpair", unix.SYS_SOCKETPAIR, unix.AF_TIPC, unix.SOCK_STREAM),
		denied("terminal/TIOCSTI", "ioctl", unix.SYS_IOCTL, 0, unix.TIOCSTI),
		denied("terminal/TIOCLINUX", "ioctl", unix.SYS_IOCTL, 0, unix.TIOCLINUX),
		denied("terminal/TIOCSETD", "ioctl", unix.SYS_IOCTL, 0, unix.TIOCSETD),
		denied("terminal/upper bits", "ioctl", unix.SYS_IOCTL, 0, upperBits|unix.TIOCSTI),
	}
	for name, flag := range map[string]int{
		"user": unix.CLONE_NEWUSER, "mnt": unix.CLONE_NEWNS, "pid": unix.CLONE_NEWPID, "net": unix.CLONE_NEWNET,
		"ipc": unix.CLONE_NEWIPC, "uts": unix.CLONE_NEWUTS, "cgroup": unix.CLONE_NEWCGROUP,
	} {
		// The kernel refuses CLONE_SIGHAND without CLONE_VM.
		guards = append(guards, denied("namespaces/"+name, "clone", unix.SYS_CLONE, flag|unix.CLONE_SIGHAND))
	}
	for name, family := range map[string]int{
		"vsock": unix.AF_VSOCK, "crypto": unix.AF_ALG, "packet": unix.AF_PACKET, "key": unix.AF_KEY,
		"RDS": unix.AF_RDS, "CAN": unix.AF_CAN, "XDP": unix.AF_XDP,
	} {
		guards = append(guards, denied("sockets/"+name, "socket", unix.SYS_SOCKET, family, unix.SOCK_SEQPACKET))
	}
	return guards
}

// strictGuards are those that strict adds.
func strictGuards() []guard {
	return []guard{
		denied("strict", "clone", unix.SYS_CLONE, unix.CLONE_SIGHAND),
		denied("strict", "execve", unix.SYS_EXECVE),
		denied("strict", "execveat", unix.SYS_EXECVEAT),
		denied("strict/IPv4", "socket", unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM),
		denied("strict/IPv6", "socket", unix.SYS_SOCKET, unix.AF_INET6, unix.SOCK_DGRAM),
	}
}

// fixedGuards are the refusals that no profile lifts.
func fixedGuards(canFork bool) []guard {
	guards := []guard{
		denied("listener", "seccomp", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER),
		denied("guest/limits", "prlimit64", unix.SYS_PRLIMIT64, 1, -1, "bytes(16)"),
	}
	if runtime.GOARCH == "amd64" {
		guards = append(guards, denied("entry points", "x32:getpid", 0x40000000|unix.SYS_GETPID))
		if canFork {
			guards = append(guards, guard{name: i386Guard, attempt: "i386_getpid()", outcome: "EPERM", denial: "i386:getpid"})
		}
	}
	return guards
}

const i386Guard = "entry points/i386"

// namespaceGuards hold whatever the profile allows.
func namespaceGuards() []guard {
	return []guard{
		{name: "ids/inside", attempt: `status("Uid", "Gid", "Groups")`, outcome: "1000", asRoot: "0"},
		{name: "ids/root is not the host's", attempt: `os.stat("/proc/version").st_uid`, outcome: "65534"},
		{name: "capabilities/held", attempt: `status("CapPrm", "CapEff", "CapBnd")`, outcome: "0000000000000000", asRoot: "00000000000000fb"},
		{name: "capabilities/passed on", attempt: `status("CapInh", "CapAmb")`, outcome: "0000000000000000"},
		{name: "capabilities/no new ones", attempt: `status("NoNewPrivs")`, outcome: "1"},
		{name: "descriptors", attempt: "inherited", outcome: "[0, 1, 2]"},
		{name: "session of its own", attempt: "os.getsid(0) == os.getpgid(0) == os.getpid() != 1", outcome: "True"},
		{name: "no terminal", attempt: `open_to_write("/dev/tty")`, outcome: "ENXIO"},
		{name: "cgroups/path", attempt: `{line.split(":")[2] for line in read("/proc/self/cgroup").split()}`, outcome: "{'/'}"},
		{name: "cgroups/files", attempt: `os.listdir("/sys/fs/cgroup")`, outcome: "ENOENT"},
		{name: "core dumps", attempt: `__import__("resource").setrlimit(4, (0, 0)) or __import__("resource").getrlimit(4)`, outcome: "(1, 1)"},

		{name: "guest/is alone", attempt: "other_processes()", outcome: "['hutch-guest']"},
		{name: "guest/memory", attempt: `read("/proc/1/mem")`, outcome: "EACCES"},
		{name: "guest/environment", attempt: `read("/proc/1/environ")`, outcome: "EACCES"},
		{name: "guest/program", attempt: `read("/proc/1/exe")`, outcome: "EACCES"},
		{name: "guest/root", attempt: `os.listdir("/proc/1/root")`, outcome: "EACCES"},
		{name: "guest/control socket", attempt: `os.readlink("/proc/1/fd/3")`, outcome: "EACCES"},
		{name: "guest/signals", attempt: "signal_guest()", outcome: "EPERM", asRoot: "True"},

		{name: "proc/masked", outcome: "[]", attempt: `unmasked("/proc/kcore", "/proc/keys", "/proc/key-users", "/proc/kallsyms",
			"/proc/timer_list", "/proc/interrupts", "/proc/cmdline", "/proc/modules", "/proc/acpi", "/proc/scsi")`},
		{name: "proc/settings", attempt: `mounted("/proc/sys", "ro")`, outcome: "True"},
		{name: "proc and sys/writes", attempt: `writable_below("/proc", "/sys")`, outcome: "[]"},
		{name: "proc/sysrq", attempt: `not os.path.exists("/proc/sysrq-trigger") or mounted("/proc/sysrq-trigger", "ro")`, outcome: "True"},
		{name: "sys/content", attempt: `os.listdir("/sys") + os.listdir("/sys/devices")`, outcome: "['devices', 'system']"},
		{name: "sys/new file", attempt: `open("/sys/new", "w")`, outcome: "EROFS"},
		{name: "sys/processors", attempt: `mounted("/sys/devices/system/cpu", "ro")`, outcome: "True"},
		{name: "dev/new file", attempt: `open("/dev/new", "w")`, outcome: "EROFS"},
		{name: "dev/drivers", attempt: `open("/dev/hutch/new", "w")`, outcome: "EROFS"},
		{name: "dev/devices", outcome: "full null random tty urandom zero", attempt: `" ".join(sorted(entry.name for entry in os.scandir("/dev")
			if not entry.is_symlink() and not entry.is_dir()))`},
		{name: "network/routes", attempt: `read("/proc/net/route").splitlines()[1:]`, outcome: "[]"},
	}
}

// kernelGuards stand behind the filter: they are what a job meets if its profile allows these calls.
func kernelGuards() []guard {
	refused := func(name string, number int, args ...any) guard {
		return guard{name: "behind the filter/" + name, attempt: attemptCall(number, args...), outcome: "EPERM"}
	}
	return []guard{
		refused("mount", unix.SYS_MOUNT, `b"tmpfs"`, `b"/tmp"`, `b"tmpfs"`),
		refused("unmask", unix.SYS_UMOUNT2, `b"/proc/sys"`, unix.MNT_DETACH),
		refused("chroot", unix.SYS_CHROOT, `b"/"`),
		refused("hostname", unix.SYS_SETHOSTNAME, 0, -1),
		refused("device", unix.SYS_MKNODAT, unix.AT_FDCWD, `b"/tmp/null"`, unix.S_IFCHR|0o600, "os.makedev(1, 3)"),
		refused("raw socket", unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP),
		refused("trace the guest", unix.SYS_PTRACE, unix.PTRACE_SEIZE, 1),
		refused("take the guest's socket", unix.SYS_PIDFD_GETFD, "os.pidfd_open(1)", 3),
	}
}
