package admission

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func parse(t *testing.T, text string) job.Job {
	t.Helper()
	j, err := job.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return job.ErrorResult(job.Job{}, err).Reason
}

func TestAdmit(t *testing.T) {
	options := job.Options{Home: t.TempDir(), RestrictPaths: true, Policy: filepath.Join(t.TempDir(), "policy.json")}
	if err := os.WriteFile(options.Policy, []byte(`{"version": 1, "limits": {"memory": "256m"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	const python = `{"language": "PY", "code": "1"`
	for text, want := range map[string]struct {
		reason, image string
		asBuilt       bool
	}{
		python + `}`:                                       {image: "python", asBuilt: true},
		python + `, "env": {"A": "1"}}`:                    {image: "python", asBuilt: true},
		python + `, "env": {"PYTHONPATH": "/"}}`:           {image: "python"},
		python + `, "setup": ["true"]}`:                    {image: "python"},
		python + `, "files": [{"path": "../../usr/x"}]}`:   {image: "python"},
		`{"filename": "a.c", "code": "1"}`:                 {image: "c", asBuilt: true},
		`{"command": ["true"]}`:                            {image: "base"},
		`{}`:                                               {reason: "no_program"},
		`{"language": "cobol", "code": "1"}`:               {reason: "unknown_language"},
		`{"command": ["true"], "allowed_imports": []}`:     {reason: "conflict"},
		python + `, "workdir": "/proc/1"}`:                 {reason: "bad_field"},
		python + `, "limits": {"memory": "1g"}}`:           {reason: "policy"},
		python + `, "files": [{"source": "/etc/passwd"}]}`: {reason: "path_not_allowed"},
	} {
		a, err := RequireProgram(Admit(parse(t, text), options))
		if reasonOf(err) != want.reason {
			t.Errorf("%s: got %v", text, err)
		} else if err == nil && (a.Sandbox.Image != want.image || a.StartsAsBuilt != want.asBuilt || a.Sandbox.User != "user" || !a.Sandbox.NoSymlinks ||
			a.Sandbox.Limits.Memory != 256<<20 || a.CompileLimits.Memory != 256<<20) {
			t.Errorf("%s: got %+v", text, a)
		}
	}
}

// In a template, "user" is the name of uid 1000, which an image may have given to an account of its own.
func TestAStepInherits(t *testing.T) {
	options := job.Options{Home: t.TempDir()}
	opening, err := Admit(parse(t, `{"language": "bash", "user": "root", "workdir": "/w", "env": {"A": "1", "B": "1"}, "allow_hosts": ["a.example"],
		"limits": {"memory": "64m", "timeout": 7}, "session_id": "s"}`), options)
	if err != nil {
		t.Fatal(err)
	}
	session := Session{Job: opening.Job, Profile: opening.Profile}
	session.Job.Collect = job.Collect{Exclude: []string{"*.o"}}
	for text, reason := range map[string]string{
		`{"image": "base", "limits": {"memory": "64m"}, "allow_hosts": []}`: "",
		`{"image": "python"}`:                           "session_fixed",
		`{"limits": {"disk": "9m"}}`:                    "session_fixed",
		`{"seccomp": "strict"}`:                         "session_fixed",
		`{"allow_hosts": ["b.example"]}`:                "session_fixed",
		`{"mounts": [{"source": "/", "path": "/mnt"}]}`: "session_fixed",
	} {
		if _, err := session.Admit(parse(t, text), options); reasonOf(err) != reason {
			t.Errorf("%s: got %v", text, err)
		}
	}
	step, err := session.Admit(parse(t, `{"code": "1", "session_id": "s", "env": {"B": "2"}, "workdir": "/own", "limits": {"pids": 5}}`), options)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{step.Language, step.IsCell, step.User, step.Env, step.Limits.Timeout.String(), step.Limits.Pids, step.AllowHosts, step.Collect.Exclude, step.Collect.Paths[0]}
	want := []any{"bash", true, "root", map[string]string{"A": "1", "B": "2"}, "7s", 5, []string{"a.example"}, []string{"*.o"}, "/own"}
	if !reflect.DeepEqual(got, want) || session.Job.Env["B"] != "1" {
		t.Errorf("got %v, want %v", got, want)
	}
}
