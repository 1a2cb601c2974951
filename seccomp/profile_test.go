package seccomp

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/rule"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "profile.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func extending(base, entries string) string {
	return `{"extends": "` + base + `", "syscalls": [` + entries + `]}`
}

func allowing(names string) string { return `{"names": [` + names + `], "action": "SCMP_ACT_ALLOW"}` }

func withArg(arg string) string {
	return extending("strict", `{"names": ["socket"], "action": "SCMP_ACT_ALLOW", "args": [`+arg+`]}`)
}

func changed(from, to *Profile) (names []string) {
	for _, d := range Diff(from, to) {
		names = append(names, d.Name)
	}
	return names
}

func TestAFileExtendsABuiltinProfile(t *testing.T) {
	file := "\ufeff" + strings.ReplaceAll(extending("Strict", allowing(`" PTRACE", "socketcall", "riscv_flush_icache"`)+
		`, {"name": "mkdirat", "action": "scmp_act_errno", "errno": "eacces"}`), ", ", ",\r\n")
	got := Diff(must(Load("strict", "java")), must(Load(saved(t, file), "java")))
	if len(got) != 2 || got[0].Name != "mkdirat" || got[0].To[0] != "deny with EACCES" || got[1].Name != "ptrace" || got[1].To[0] != "allow" {
		t.Errorf("got %+v", got)
	}
}

func TestAllowAndDenyReplaceACallsRules(t *testing.T) {
	got := Diff(must(Load("default", "")), must(Load(saved(t, `{"extends": "default", "allow": ["ptrace"], "deny": ["socket"]}`), "")))
	if len(got) != 2 || !slices.Equal(got[0].To, []string{"allow"}) || got[1].Name != "socket" || !slices.Equal(got[1].To, []string{"deny"}) {
		t.Errorf("got %+v", got)
	}
}

// badFiles maps a file to a part of its error.
func badFiles() map[string]string {
	return map[string]string{
		"":                                     "JSON object",
		"{}":                                   `"extends": "default"`,
		`{"extends": "default"`:                "ends too soon",
		`{"extend": "default"}`:                `"extends"`,
		`{"version": 2, "new": 1}`:             "upgrade hutch",
		`{"defaultAction": "SCMP_ALLOW"}`:      `did you mean "SCMP_ACT_ALLOW"`,
		`{"defaultAction": "SCMP_ACT_NOTIFY"}`: "use SCMP_ACT_ERRNO",
		`{"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 5000}`:     "too high",
		`{"extends": "default", "defaultAction": "SCMP_ACT_ALLOW"}`:        "remove defaultAction",
		`{"extends": "default", "listenerPath": "/run/agent"}`:             "remove listenerPath",
		`{"extends": "strict", "allow": ["exceve"]}`:                       `allow: unknown system call "exceve": did you mean "execve"`,
		`{"extends": "strict", "allow": ["bind"], "deny": ["BIND"]}`:       "remove one",
		extending("other.json", ""):                                        "can be extended",
		extending("default", allowing(`"read", "ptarce"`)):                 `syscalls[0]: unknown system call "ptarce": did you mean "ptrace"`,
		extending("default", allowing(`"read\u0000x"`)):                    "unknown system call",
		extending("default", `{"names": ["read"]}`):                        `no "action"`,
		extending("default", `{"action": "SCMP_ACT_ALLOW"}`):               `no "names"`,
		withArg(`{"index": 6, "op": "SCMP_CMP_EQ"}`):                       "from 0 to 5",
		withArg(`{"index": 0, "op": "SCMP_CMP_EQQ"}`):                      `did you mean "SCMP_CMP_EQ"`,
		withArg(`{"index": 0, "op": "SCMP_CMP_MASKED_EQ", "valueTwo": 1}`): "tests nothing",
	}
}

func TestBadFilesAreRefusedWithARemedy(t *testing.T) {
	for file, want := range badFiles() {
		path := saved(t, file)
		if _, err := Load(path, ""); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

func TestBadNamesAreRefusedWithARemedy(t *testing.T) {
	t.Setenv(maxSizeVariable, "1k")
	for name, want := range map[string]string{
		"strcit": `did you mean "strict"`, "./none.json": "no such file", t.TempDir(): "not a regular file", "/dev/zero": "not a regular file",
		saved(t, extending("default", strings.Repeat(" ", 1024))): "raise $" + maxSizeVariable,
	} {
		if _, err := Load(name, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestUpperBitsDoNotSlipPastAFilesRules(t *testing.T) {
	for _, file := range []string{
		withArg(`{"index": 0, "op": "SCMP_CMP_NE", "value": 40}`),
		`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["socket"], "action": "SCMP_ACT_ERRNO", "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": 40}]}]}`,
	} {
		table := must(Load(saved(t, file), "")).table
		if table.Decide("socket", rule.Args{1<<32 + unix.AF_VSOCK}) != rule.Denied || table.Decide("socket", rule.Args{unix.AF_INET}) != rule.Allowed {
			t.Errorf("%s gave %q", file, describe(table, "socket"))
		}
	}
}

func TestNoFileLiftsTheGuards(t *testing.T) {
	table := must(must(Load(saved(t, `{"defaultAction": "SCMP_ACT_ALLOW"}`), "")).Compile(Options{ForbidSetID: true})).table
	for call, args := range map[string]rule.Args{
		"seccomp": {unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER}, "prlimit64": {1, 0, 0x1000}, "fchmod": {3, 0o4755},
	} {
		if table.Decide(call, args) != rule.Denied || table.Decide(call, rule.Args{1}) != rule.Allowed {
			t.Errorf("%s has the rules %q", call, describe(table, call))
		}
	}
}

func TestADamagedCacheIsMadeAgain(t *testing.T) {
	options, path := Options{CacheDir: t.TempDir()}, saved(t, extending("default", ""))
	want := must(must(Load(path, "")).Compile(options)).SHA256
	cached := must(filepath.Glob(options.CacheDir + "/*"))[0]
	whole := must(os.ReadFile(cached))
	for _, damaged := range [][]byte{whole, nil, whole[:len(whole)-8], append(slices.Clone(whole[:len(whole)-1]), 0xee)} {
		if err := os.WriteFile(cached, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := must(must(Load(path, "")).Compile(options)).SHA256; got != want || !slices.Equal(must(os.ReadFile(cached)), whole) {
			t.Errorf("a file of %d bytes gave another program, or was not mended", len(damaged))
		}
	}
	if other := must(must(Load(saved(t, extending("default", allowing(`"ptrace"`))), "")).Compile(options)); other.SHA256 == want {
		t.Error("another profile got the cached program")
	}
}
