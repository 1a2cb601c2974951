// Package builtin holds hutch's own profiles, and the rules that it puts before any profile.
package builtin

import (
	"math"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/rule"
)

const (
	namespaceFlags = unix.CLONE_NEWCGROUP | unix.CLONE_NEWIPC | unix.CLONE_NEWNET | unix.CLONE_NEWNS |
		unix.CLONE_NEWPID | unix.CLONE_NEWUSER | unix.CLONE_NEWUTS
	// socketTypeMask leaves out SOCK_CLOEXEC and SOCK_NONBLOCK.
	socketTypeMask = 0xf

	// Arguments of personality.
	personaLinux, personaLinux32, personaQuery = 0, 8, math.MaxUint32
)

// Default returns the profile that runs ordinary programs.
func Default() rule.Table {
	t := core()
	allow(t, processes+sharing+fileTools)
	allow(t, "clone", rule.Bits(0, namespaceFlags|unix.CLONE_THREAD, 0))
	for _, persona := range []uint32{personaLinux, personaLinux32, personaQuery} {
		allow(t, "personality", rule.Int(0, persona))
	}
	addNetwork(t)
	return t
}

// Debug returns Default with what debuggers and tracers need. The kernel lets them reach only the job's own processes.
func Debug() rule.Table {
	const noRandomAddresses = 0x40000
	t := Default()
	allow(t, "ptrace process_vm_readv process_vm_writev")
	allow(t, "personality", rule.Int(0, noRandomAddresses))
	return t
}

// Strict returns the profile for computing, threads and files, with what the language's runtime needs besides.
func Strict(language string) rule.Table {
	t := core()
	if add := additions(language); add != nil {
		add(t)
	}
	return t
}

// Additions reports whether Strict differs for the language.
func Additions(language string) bool { return additions(language) != nil }

func additions(language string) func(rule.Table) {
	switch language {
	case "java":
		// Java's file classes load its network library, which asks which protocols there are.
		return func(t rule.Table) {
			for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
				t.Add([]string{"socket"}, decline(unix.EAFNOSUPPORT, rule.Int(0, family)))
			}
		}
	case "r":
		// R ends by calling system("rm ..."), and does without it.
		return func(t rule.Table) {
			t.Add([]string{"clone"}, decline(unix.EPERM, rule.Bits(0, namespaceFlags|unix.CLONE_THREAD|unix.CLONE_VFORK, unix.CLONE_VFORK)))
		}
	}
	return nil
}

func core() rule.Table {
	t := rule.NewTable()
	allow(t, Timing+computing+files+" "+connected)
	allow(t, "clone", rule.Bits(0, namespaceFlags|unix.CLONE_THREAD, unix.CLONE_THREAD))
	allow(t, "socket socketpair", rule.Int(0, unix.AF_UNIX))
	// These type into a terminal, drive the console, and load a line discipline's module.
	for _, request := range []uint32{unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD} {
		t.Add([]string{"ioctl"}, rule.New(rule.Denied, rule.Int(1, request)))
	}
	allow(t, "ioctl")
	return t
}

// addNetwork allows TCP and UDP, and the netlink protocol that lists interfaces. Other types and protocols of the same
// families would reach SCTP, DCCP and the like.
func addNetwork(t rule.Table) {
	socket := []string{"socket"}
	for _, number := range []uint32{unix.AF_INET, unix.AF_INET6} {
		family := rule.Int(0, number)
		stream, datagram := rule.Bits(1, socketTypeMask, unix.SOCK_STREAM), rule.Bits(1, socketTypeMask, unix.SOCK_DGRAM)
		allow(t, "socket", family, stream, rule.Int(2, 0))
		allow(t, "socket", family, stream, rule.Int(2, unix.IPPROTO_TCP))
		allow(t, "socket", family, datagram, rule.Int(2, 0))
		allow(t, "socket", family, datagram, rule.Int(2, unix.IPPROTO_UDP))
		t.Add(socket, decline(unix.EPROTONOSUPPORT, family, stream, rule.Int(2, unix.IPPROTO_MPTCP))) // Go's listeners try it.
	}
	netlink := rule.Int(0, unix.AF_NETLINK)
	allow(t, "socket", netlink, rule.Int(2, unix.NETLINK_ROUTE))
	t.Add(socket, decline(unix.EPROTONOSUPPORT, netlink, rule.Int(2, unix.NETLINK_AUDIT))) // su and useradd try it.
}

func allow(t rule.Table, calls string, when ...rule.Condition) {
	t.Add(strings.Fields(calls), rule.New(rule.Allowed, when...))
}

func decline(errno unix.Errno, when ...rule.Condition) rule.Rule {
	return rule.New(rule.Action{Kind: rule.Decline, Errno: errno}, when...)
}
