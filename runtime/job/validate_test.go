package job_test

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hutch/hutch/runtime/job"
)

func TestValidateNamesTheField(t *testing.T) {
	long := strings.Repeat("x", 128<<10)
	for _, c := range []struct{ text, reason, words string }{
		{`{"id": []}`, "bad_field", "id:"},
		{`{"code": "1", "command": ["ls"]}`, "conflict", "code or command"},
		{`{"stdin": "a", "stdin_base64": "AA=="}`, "conflict", "stdin_base64"},
		{`{"cell": true, "command": ["ls"]}`, "conflict", "cell"},
		{`{"cell": true, "cases": [{}]}`, "conflict", "cell"},
		{`{"cases": [{}], "stdin": "a"}`, "conflict", "cases[].stdin"},
		{`{"cases": [{}], "session_id": "s"}`, "conflict", "session_id"},
		{`{"command": []}`, "bad_field", "command:"},
		{`{"filename": "../a.py"}`, "bad_field", "filename:"},
		{`{"args": ["a", "\u0000"]}`, "bad_field", "args[1]:"},
		{`{"cases": [{"args": ["` + long + `"]}]}`, "bad_field", "cases[0].args[0]:"},
		{`{"allow_hosts": [" "]}`, "bad_field", "allow_hosts[0]:"},
		{`{"env": {"": "a"}}`, "bad_field", "env:"},
		{`{"workdir": "here"}`, "bad_field", "absolute"},
		{`{"image": "a\u0000"}`, "bad_field", "image:"},
		{`{"user": "no body"}`, "bad_field", "is no account"},
		{`{"on_denial": "log"}`, "bad_field", `"errno" or "kill"`},
		{`{"compare": "fuzzy"}`, "bad_field", "compare:"},
		{`{"limits": {"memory": "1m"}}`, "limit_too_small", "the least is 8m"},
		{`{"limits": {"cpus": -1}}`, "limit_too_small", "limits.cpus:"},
		{`{"limits": {"pids": -1}}`, "limit_too_small", "limits.pids:"},
		{`{"limits": {"pids": 5000000}}`, "bad_field", "the most is"},
		{`{"limits": {"timeout": "1ns"}}`, "limit_too_small", "limits.timeout:"},
		{`{"files": [{"content": "a"}]}`, "bad_field", "files[0].path:"},
		{`{"files": [{"path": "a", "content": "a", "source": "/a"}]}`, "conflict", "only one"},
		{`{"files": [{"path": "a", "mode": "rwx"}]}`, "bad_field", "octal"},
		{`{"files": [{"path": "` + long[:256] + `"}]}`, "bad_field", "255 bytes"},
		{`{"mounts": [{"path": "/a"}]}`, "bad_field", "mounts[0].source:"},
		{`{"mounts": [{"source": "/a", "path": "/b/.."}]}`, "bad_field", "on /"},
		{`{"mounts": [{"source": "/a", "path": "/b"}, {"source": "/c", "path": "/b/"}]}`, "conflict", "twice"},
		{`{"collect": {"paths": [""]}}`, "bad_field", "[]"},
		{`{"collect": {"workspace": ".."}}`, "bad_field", "collect.workspace:"},
		{`{"collect": {"since": "ever"}}`, "bad_field", "collect.since:"},
	} {
		expectRefusal(t, mustParse(t, c.text).Validate(), c.reason, c.words)
	}
	expectRefusal(t, job.Job{Limits: job.Limits{CPUs: math.NaN()}}.Validate(), "limit_too_small", "limits.cpus:")
}

func TestValidateNeverQuotesAVariable(t *testing.T) {
	for _, env := range []map[string]string{{"KEY=hunter2": ""}, {"KEY": "hunter2\x00"}} {
		if err := (job.Job{Env: env}).Validate(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestDefaults(t *testing.T) {
	want := job.Limits{
		Timeout: job.Duration(30 * time.Second), CPUTime: job.Forever, SetupTimeout: job.Duration(2 * time.Minute),
		Memory: 512 << 20, CPUs: 1, Pids: 256, Disk: 256 << 20, Stack: 256 << 20, Output: 8 << 20,
	}
	if got := (job.Job{}).WithDefaults().Limits; got != want {
		t.Errorf("got %+v", got)
	}
	for text, paths := range map[string][]string{
		`{}`:                         {"/home/user", "/output"},
		`{"workdir": "/output/"}`:    {"/output"},
		`{"cases": [{}]}`:            {},
		`{"collect": {"paths": []}}`: {},
		`{"workdir": "/w", "collect": {"paths": ["a/", "/w/a", "/"]}}`: {"/w/a", "/"},
	} {
		if got := mustParse(t, text).WithDefaults().Collect.Paths; !reflect.DeepEqual(got, paths) {
			t.Errorf("%s collects %q", text, got)
		}
	}
}

func TestSizesAndDurationsPrintAsPeopleWriteThem(t *testing.T) {
	for written, shown := range map[string]string{"256MB": "256m", " 1GiB": "1g", "1.5g": "1536m", "1025b": "1025b", "2048T": "2048t"} {
		var size job.Size
		if err := size.UnmarshalText([]byte(written)); err != nil || size.String() != shown {
			t.Errorf("%q is %v, %v", written, size, err)
		}
	}
	for written, shown := range map[string]string{"90": "1m30s", "0.25": "250ms", "2M": "2m", "7d": "168h", "NONE": "none", "70m": "1h10m"} {
		var duration job.Duration
		if err := duration.UnmarshalText([]byte(written)); err != nil || duration.String() != shown {
			t.Errorf("%q is %v, %v", written, duration, err)
		}
	}
}

func TestErrorResultTellsWhoseFaultItIs(t *testing.T) {
	for _, c := range []struct {
		err    error
		status job.Status
		reason string
	}{
		{job.Invalid("policy", "no"), job.InvalidJob, "policy"},
		{context.Canceled, job.Cancelled, "cancelled"},
		{syscall.ENOSPC, job.SandboxError, "host_disk"},
		{syscall.EIO, job.SandboxError, "internal"},
	} {
		got := job.ErrorResult(job.Job{}, fmt.Errorf("start: %w", c.err))
		if got.Status != c.status || got.Reason != c.reason || got.Success || got.ExitCode == 0 || got.Files == nil || got.Denied == nil {
			t.Errorf("%v gave %+v", c.err, got)
		}
	}
}
