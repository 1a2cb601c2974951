package rule

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// IntArgument names an argument that profiles commonly test and of which the kernel reads 32 bits. For others it is "".
func IntArgument(call string, index uint8) string {
	var names [len(Args{})]string
	switch call {
	case "socket", "socketpair":
		names[0], names[1], names[2] = "family", "type", "protocol"
	case "ioctl":
		names[1] = "request"
	case "fcntl":
		names[1] = "command"
	case "prctl":
		names[0] = "option"
	case "personality":
		names[0] = "persona"
	case "clone":
		names[0] = "flags"
	case "prlimit64":
		names[0] = "pid"
	case "seccomp":
		names[0], names[1] = "operation", "flags"
	}
	return names[index]
}

// Describe says what a rule of the call does, such as "allow if family = AF_UNIX".
func (r Rule) Describe(call string) string {
	if len(r.When) == 0 {
		return r.Action.String()
	}
	var tests []string
	for _, c := range r.When {
		tests = append(tests, c.describe(call))
	}
	return r.Action.String() + " if " + strings.Join(tests, ", ")
}

func (a Action) String() string {
	word := [...]string{Deny: "deny", Decline: "decline", Allow: "allow", Kill: "kill", Trap: "trap"}[a.Kind]
	if a.Kind == Decline || a.Kind == Deny && a != Denied {
		return word + " with " + cmp.Or(unix.ErrnoName(a.Errno), "errno "+strconv.Itoa(int(a.Errno)))
	}
	return word
}

func (c Condition) describe(call string) string {
	name := cmp.Or(IntArgument(call, c.Index), "arg"+strconv.Itoa(int(c.Index)))
	value := strconv.FormatUint(c.Value, 10)
	if c.Value > math.MaxUint8 {
		value = fmt.Sprintf("%#x", c.Value)
	}
	if c.Op != Equal {
		return name + [...]string{NotEqual: " != ", Less: " < ", LessOrEqual: " <= ", Greater: " > ", GreaterOrEqual: " >= "}[c.Op] + value
	}
	value = cmp.Or(constants(name)[c.Value], value)
	if c.Mask == math.MaxUint64 || c.Mask == math.MaxUint32 {
		return name + " = " + value
	}
	return fmt.Sprintf("%s & %#x = %s", name, c.Mask, value)
}

// constants names the values of an argument that the built-in profiles test.
func constants(argument string) map[uint64]string {
	switch argument {
	case "family":
		return map[uint64]string{unix.AF_UNIX: "AF_UNIX", unix.AF_INET: "AF_INET", unix.AF_INET6: "AF_INET6", unix.AF_NETLINK: "AF_NETLINK"}
	case "type":
		return map[uint64]string{unix.SOCK_STREAM: "SOCK_STREAM", unix.SOCK_DGRAM: "SOCK_DGRAM"}
	case "request":
		return map[uint64]string{unix.TIOCSTI: "TIOCSTI", unix.TIOCLINUX: "TIOCLINUX", unix.TIOCSETD: "TIOCSETD"}
	case "flags":
		return map[uint64]string{unix.CLONE_THREAD: "CLONE_THREAD"}
	}
	return nil
}
