package probe

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// neededCapabilities are those that root's hutch uses. Engines grant the first eight unasked.
var neededCapabilities = []struct {
	name string
	bit  int
}{
	{"CHOWN", unix.CAP_CHOWN},
	{"DAC_OVERRIDE", unix.CAP_DAC_OVERRIDE},
	{"FOWNER", unix.CAP_FOWNER},
	{"FSETID", unix.CAP_FSETID},
	{"KILL", unix.CAP_KILL},
	{"SETGID", unix.CAP_SETGID},
	{"SETUID", unix.CAP_SETUID},
	{"SYS_CHROOT", unix.CAP_SYS_CHROOT},
	{"SYS_ADMIN", unix.CAP_SYS_ADMIN},
	{"SYS_PTRACE", unix.CAP_SYS_PTRACE},
}

// container names all that a container's engine withholds, since each try costs its operator a new container.
func (*prober) container() (string, error) {
	switch {
	case !host.InContainer():
		return "hutch is not inside one", nil
	case host.Rootless():
		return "an ordinary user needs here what they need on a host", nil
	}
	var problems, flags []string
	lacks := func(problem, flag string) { problems, flags = append(problems, problem), append(flags, flag) }
	missing, err := missingCapabilities()
	if err != nil {
		return "", err
	}
	for _, name := range missing {
		lacks("it lacks CAP_"+name, "--cap-add "+name)
	}
	if procIsCovered() {
		lacks("parts of /proc are covered", "--security-opt unmask=ALL (Docker: systempaths=unconfined)")
	}
	// Without that capability the kernel itself refuses these.
	if !slices.Contains(missing, "SYS_ADMIN") {
		if seccompRefuses() {
			lacks("its seccomp profile denies pivot_root or keyctl", "--security-opt seccomp=unconfined")
		}
		if mountIsRefused() {
			lacks("its AppArmor profile denies mounts", "--security-opt apparmor=unconfined")
		}
	}
	if problems == nil {
		found := "the one around hutch has the capabilities, calls and mounts that sandboxes need"
		if mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode != 0 {
			found += "; calls that its own seccomp profile refuses are missing from denied, unless you start it with --security-opt seccomp=unconfined"
		}
		return found, nil
	}
	return "", &host.Unfit{
		Problem: fmt.Sprintf("hutch runs inside a container that is too confined (%s)", strings.Join(problems, "; ")),
		Remedy:  "make that privileged, or start it with " + strings.Join(flags, " "),
	}
}

func missingCapabilities() (names []string, _ error) {
	var held [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]); err != nil {
		return nil, os.NewSyscallError("capget", err)
	}
	for _, c := range neededCapabilities {
		if held[0].Effective&(1<<c.bit) == 0 {
			names = append(names, c.name)
		}
	}
	// libcontainer asks for a cgroup's device filters. Older kernels let only this capability do that.
	if _, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_QUERY, 0, 0); errno == unix.EPERM && held[0].Effective&(1<<unix.CAP_NET_ADMIN) == 0 {
		names = append(names, "NET_ADMIN")
	}
	return names, nil
}

// procIsCovered reports whether the kernel would refuse a sandbox its own /proc, which could show what is hidden here.
// Engines that cover anything make /proc/sys read-only.
func procIsCovered() bool {
	mounts, _ := os.ReadFile("/proc/self/mounts")
	return strings.Contains(string(mounts), " /proc/sys ") || strings.Contains(string(mounts), " /proc/keys ")
}

// seccompRefuses makes calls that the kernel would turn down for their arguments.
func seccompRefuses() bool {
	_, keyErr := unix.KeyctlInt(unix.KEYCTL_GET_KEYRING_ID, 0, 0, 0, 0)
	return errors.Is(keyErr, unix.EPERM) || !errors.Is(unix.PivotRoot("", ""), unix.ENOENT)
}

// mountIsRefused has a child with no program to run make its mounts private.
func mountIsRefused() bool {
	_, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}})
	return errors.Is(err, unix.EACCES)
}
