package builtin

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/rule"
)

// WithFallbacks returns t with ENOSYS for the optional calls that it would refuse without naming them. Any other answer
// to clone3, for one, would stop glibc from starting threads.
func WithFallbacks(t rule.Table) rule.Table {
	if t.Otherwise.Kind == rule.Allow {
		return t
	}
	fallbacks := rule.NewTable()
	for name := range strings.FieldsSeq(optional) {
		if len(t.Calls[name]) == 0 {
			fallbacks.Add([]string{name}, rule.New(rule.Absent))
		}
	}
	return fallbacks.Over(t)
}

// Guards holds the refusals that no profile lifts.
func Guards() rule.Table {
	const listener, guest = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 1
	t := rule.NewTable()
	// Once hutch's listener is closed the kernel would accept the job's own, which could tell each denied call to continue.
	t.Add([]string{"seccomp"}, rule.New(rule.Denied, rule.Bits(1, listener, listener)))
	// The kernel lets a process set the limits of any other with its ids, and root has the guest's.
	t.Add([]string{"prlimit64"}, rule.New(rule.Denied, rule.Int(0, guest), rule.Condition{Index: 2, Op: rule.NotEqual}))
	// At a limit of 0, unlike 1, each crash would run the host's core_pattern program. Callers are told that it worked.
	t.Add([]string{"setrlimit"}, decline(0, rule.Int(0, unix.RLIMIT_CORE)))
	t.Add([]string{"prlimit64"}, decline(0, rule.Int(1, unix.RLIMIT_CORE), rule.Condition{Index: 2, Op: rule.NotEqual}))
	return t
}

// SetIDGuard denies every way to give a file the setuid or setgid bit. mkdir ignores both.
func SetIDGuard() rule.Table {
	t := rule.NewTable()
	for _, bit := range []uint64{unix.S_ISUID, unix.S_ISGID} {
		t.Add([]string{"chmod", "fchmod", "creat", "mknod"}, rule.New(rule.Denied, rule.Bits(1, bit, bit)))
		t.Add([]string{"fchmodat", "fchmodat2", "mknodat"}, rule.New(rule.Denied, rule.Bits(2, bit, bit)))
		// Without one of these flags the mode is unused, and its register may hold anything.
		for _, flag := range []uint64{unix.O_CREAT, unix.O_TMPFILE &^ unix.O_DIRECTORY} {
			t.Add([]string{"open"}, rule.New(rule.Denied, rule.Bits(1, flag, flag), rule.Bits(2, bit, bit)))
			t.Add([]string{"openat"}, rule.New(rule.Denied, rule.Bits(2, flag, flag), rule.Bits(3, bit, bit)))
		}
	}
	// These take the mode from memory.
	t.Add([]string{"openat2", "io_uring_setup"}, rule.New(rule.Absent))
	return t
}

// PreallocationGuard answers as a file system does that cannot reserve space. glibc's posix_fallocate then writes.
func PreallocationGuard() rule.Table {
	// The ioctls FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE lead to fallocate too.
	const reserve, reserve64, zeroRange = 0x40305828, 0x4030582a, 0x40305839
	t := rule.NewTable()
	t.Add([]string{"fallocate"}, decline(unix.EOPNOTSUPP, rule.Bits(1, unix.FALLOC_FL_PUNCH_HOLE, 0)))
	for _, request := range []uint32{reserve, reserve64, zeroRange} {
		t.Add([]string{"ioctl"}, decline(unix.EOPNOTSUPP, rule.Int(1, request)))
	}
	return t
}

// TemplateAdditions is what a warm interpreter's child needs to enter its sandbox, before it loads the job's filter.
func TemplateAdditions() rule.Table {
	t := rule.NewTable()
	allow(t, "setns")
	allow(t, "unshare", rule.Int(0, unix.CLONE_NEWCGROUP))
	return t
}
