package container

import (
	"fmt"
	"strings"

	"github.com/opencontainers/runc/libcontainer/configs"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// The tables here serve both a cold start, through libcontainer, and a clone of a template.

// Hostname is every sandbox's name.
const Hostname = "hutch"

// SharedDir is a read-only folder of the host's, with drivers and FIFOs.
const SharedDir = "/dev/hutch"

// EmptyFolder must be in the folder that is shown as SharedDir. It masks others.
const EmptyFolder = "empty"

// RootCapabilities are those of a job that runs as root.
const RootCapabilities uint64 = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_KILL

// TemplateCapabilities let a warm interpreter's child enter a sandbox and then give them up.
const TemplateCapabilities = RootCapabilities | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_SYS_CHROOT

// guestCapabilities hold in the sandbox's user namespace only.
var guestCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_SETUID", "CAP_SETGID", "CAP_KILL",
	"CAP_SETPCAP", "CAP_SYS_ADMIN", "CAP_SYS_CHROOT", "CAP_NET_ADMIN",
}

// What is masked tells of the host's memory, hardware or other users.
var (
	maskedFolders = []string{"/proc/acpi", "/proc/asound", "/proc/pressure", "/proc/scsi"}
	maskedFiles   = []string{
		"/proc/cmdline", "/proc/config.gz", "/proc/interrupts", "/proc/kallsyms", "/proc/kcore", "/proc/key-users", "/proc/keys",
		"/proc/latency_stats", "/proc/modules", "/proc/sched_debug", "/proc/timer_list", "/proc/timer_stats",
	}
)

var readOnlyPaths = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}

// devices are those that libcontainer binds into /dev.
var devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// userSysctls keep one sandbox from using up the host's allowance, which all of them draw on.
var userSysctls = map[string]string{"user.max_inotify_instances": "16", "user.max_inotify_watches": "16384"}

var networkSysctls = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}

var procMount = specs.Mount{Source: "proc", Type: "proc", Destination: "/proc", Options: []string{"nosuid", "nodev", "noexec"}}

// devMounts and procMount are the file systems that no two sandboxes share.
func devMounts(shmBytes int64) []specs.Mount {
	mount := func(kind, path string, options ...string) specs.Mount {
		return specs.Mount{Source: kind, Type: kind, Destination: path, Options: options}
	}
	return []specs.Mount{
		mount("devpts", "/dev/pts", "nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5", "max=64"),
		mount("tmpfs", "/dev/shm", "nosuid", "nodev", "mode=1777",
			fmt.Sprint("size=", shmBytes), fmt.Sprint("nr_inodes=", shmBytes/4096)),
		mount("mqueue", "/dev/mqueue", "nosuid", "nodev", "noexec"),
	}
}

// fixedMounts are read-only once devActions are done, so a clone can share the template's.
// Of /sys, programs need only the list of processors.
func fixedMounts(shared string) []specs.Mount {
	small := func(path string, options ...string) specs.Mount {
		options = append(options, "nosuid", "noexec", "mode=755", "size=64k")
		return specs.Mount{Source: "tmpfs", Type: "tmpfs", Destination: path, Options: options}
	}
	bind := func(source, path string) specs.Mount {
		return specs.Mount{Source: source, Type: "bind", Destination: path, Options: []string{"bind", "ro", "nosuid", "nodev", "noexec"}}
	}
	const processors = "/sys/devices/system/cpu"
	return []specs.Mount{small("/dev"), bind(shared, SharedDir), small("/sys", "ro", "nodev"), bind(processors, processors)}
}

// resourceLimits are set because the rest would be inherited from whoever started hutch. None can pass hutch's own.
func resourceLimits() []configs.Rlimit {
	limit := func(resource int, soft, hard uint64) configs.Rlimit {
		var own unix.Rlimit
		if unix.Getrlimit(resource, &own) == nil {
			hard = min(hard, own.Max)
		}
		return configs.Rlimit{Type: resource, Soft: min(soft, hard), Hard: hard}
	}
	return []configs.Rlimit{
		// 0 would still run a core_pattern program on the host; 1 stops that too.
		limit(unix.RLIMIT_CORE, 1, 1),
		limit(unix.RLIMIT_NOFILE, 4096, 16384),
		limit(unix.RLIMIT_STACK, 8<<20, unix.RLIM_INFINITY),
		limit(unix.RLIMIT_MEMLOCK, 64<<10, 64<<10),
		limit(unix.RLIMIT_SIGPENDING, 1024, 1024),
		limit(unix.RLIMIT_MSGQUEUE, 160<<10, 160<<10),
		// The cgroup and the scratch bound these.
		limit(unix.RLIMIT_AS, unix.RLIM_INFINITY, unix.RLIM_INFINITY),
		limit(unix.RLIMIT_DATA, unix.RLIM_INFINITY, unix.RLIM_INFINITY),
		limit(unix.RLIMIT_FSIZE, unix.RLIM_INFINITY, unix.RLIM_INFINITY),
		limit(unix.RLIMIT_CPU, unix.RLIM_INFINITY, unix.RLIM_INFINITY),
		limit(unix.RLIMIT_NPROC, unix.RLIM_INFINITY, unix.RLIM_INFINITY),
		limit(unix.RLIMIT_NICE, 0, 0),
		limit(unix.RLIMIT_RTPRIO, 0, 0),
	}
}

// Reserved reports whether a path inside lies on a file system of the sandbox's own.
func Reserved(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return first == "proc" || first == "dev" || first == "sys"
}
