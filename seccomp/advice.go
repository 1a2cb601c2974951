package seccomp

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/profilename"
	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// privileged lists the calls that need a capability which no job has.
const privileged = `acct bpf chroot clock_adjtime clock_settime delete_module fanotify_init finit_module fsconfig fsmount fsopen fspick init_module
	ioperm iopl kexec_file_load kexec_load mount mount_setattr move_mount open_by_handle_at pivot_root quotactl reboot setdomainname
	sethostname setns settimeofday swapoff swapon syslog umount2 vhangup`

// Advise says what cures the failure of calls that the profile denied, in a sentence for each remedy. Each opens no more
// than it must. socket is a [Denial]'s.
func (p *Profile) Advise(denied []string, socket *[3]int) []string {
	var advice, foreign, guarded, inDefault, inDebug, namespaces, hopeless, rest []string
	for _, name := range denied {
		own := p.table.InEffect(name)
		allowedBy := func(other string) bool { return allowsMore(findBuiltin(other, "").table.InEffect(name), own) }
		switch {
		case !abi.Real(name):
			foreign = append(foreign, name)
		case len(own) == 1 && own[0].Allows():
			guarded = append(guarded, name)
		case name == "socket" && socket != nil:
			advice = append(advice, p.adviseOnSocket(*socket))
		case p.name == strictName && allowedBy(defaultName):
			inDefault = append(inDefault, name)
		case slices.Contains(Builtins(), p.name) && allowedBy(profilename.Debug):
			inDebug = append(inDebug, name)
		case name == "unshare" || name == "clone" && !allowedBy(defaultName):
			namespaces = append(namespaces, name)
		case slices.Contains(strings.Fields(privileged), name):
			hopeless = append(hopeless, name)
		default:
			rest = append(rest, name)
		}
	}
	add := func(names []string, format string, args ...any) {
		if len(names) > 0 {
			advice = append(advice, fmt.Sprintf(format, append([]any{strings.Join(names, ", ")}, args...)...))
		}
	}
	add(inDefault, "to allow ordinary use of %s, pass --seccomp default")
	add(inDebug, "debuggers and tracers need %s: pass --seccomp debug")
	add(namespaces, "%s asked for a sandbox within this one, which needs none: turn the program's own off, as --no-sandbox does for Chromium and Electron")
	add(hopeless, "allowing %s would not help: it needs a privilege that no job has")
	list := `["` + strings.Join(rest, `", "`) + `"]`
	if slices.Contains(Builtins(), p.name) {
		add(rest, `to allow %s, pass --seccomp FILE with this in the file: {"extends": %q, "allow": %s}`, p.name, list)
	} else {
		add(rest, `to allow %s, add this to %s: "allow": %s`, p.name, list)
	}
	add(guarded, "no profile allows that use of %s: hutch guards its listener, PID 1 and, with a writable mount, the setuid and setgid bits")
	add(foreign, "no profile allows %s: build the program for this machine's own 64-bit ABI")
	return advice
}

func (p *Profile) adviseOnSocket(socket [3]int) string {
	family, kind, protocol := socket[0], socket[1], socket[2]
	isIP := family == unix.AF_INET || family == unix.AF_INET6
	switch {
	case family == unix.AF_PACKET || isIP && (kind == unix.SOCK_RAW || protocol == unix.IPPROTO_ICMP || protocol == unix.IPPROTO_ICMPV6):
		return "allowing socket would not help: a sandbox has no ICMP or raw packets, so in place of ping try the host's port with curl and --allow-host"
	case p.name == strictName && findBuiltin(defaultName, "").table.Decide("socket", [6]uint64{uint64(family), uint64(kind), uint64(protocol)}).Kind == rule.Allow:
		return "to allow ordinary use of socket, pass --seccomp default"
	}
	allowed := fmt.Sprintf(`"syscalls": [{"names": ["socket"], "action": "SCMP_ACT_ALLOW", "args": [`+
		`{"index": 0, "op": "SCMP_CMP_EQ", "value": %d}, {"index": 2, "op": "SCMP_CMP_EQ", "value": %d}]}]`, family, protocol)
	if slices.Contains(Builtins(), p.name) {
		return fmt.Sprintf(`to allow that socket, pass --seccomp FILE with this in the file: {"extends": %q, %s}`, p.name, allowed)
	}
	return fmt.Sprintf("to allow that socket, add this to %s: %s", p.name, allowed)
}

// allowsMore reports whether one call's rules have a permission that others lack.
func allowsMore(rules, others []rule.Rule) bool {
	return slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.Allows() && !slices.ContainsFunc(others, r.Equal) })
}
