package seccomp

import (
	"slices"
	"strings"
	"testing"
)

func TestExplainShowsGuardsAndFallbacks(t *testing.T) {
	calls := must(Load("strict", "")).Explain().Calls
	for name, want := range map[string]string{
		"read": "allow", "ptrace": "deny", "clone3": "decline with ENOSYS", "socket": "allow if family = AF_UNIX; deny",
		"prlimit64": "deny if pid = 1, arg2 != 0; decline with errno 0 if arg1 = 4, arg2 != 0; allow",
	} {
		i := slices.IndexFunc(calls, func(c Call) bool { return c.Name == name })
		if got := strings.Join(calls[i].Rules, "; "); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAdviceFitsTheProfileAndTheCall(t *testing.T) {
	file := saved(t, extending("strict", ""))
	for _, c := range []struct{ profile, call, want string }{
		{"default", "ptrace", "--seccomp debug"},
		{"default", "vmsplice", `{"extends": "default", "allow": ["vmsplice"]}`},
		{"default", "socket", `{"extends": "default", "allow": ["socket"]}`},
		{"strict", "socket", "--seccomp default"},
		{"strict", "ioctl", `{"extends": "strict", "allow": ["ioctl"]}`},
		{file, "execve", file + `: "allow": ["execve"]`},
		{"default", "fchmod", "no profile allows that use"},
		{"default", "i386:open", "64-bit ABI"},
	} {
		if got := must(Load(c.profile, "")).Advise([]string{c.call}, nil); len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%s under %s: got %q, want %s", c.call, c.profile, got, c.want)
		}
	}
}
