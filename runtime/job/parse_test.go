package job_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

const everyField = `{
	"id": 12345678901234567890, "language": "python", "code": "print(1)", "filename": "a.py", "args": ["-v"], "image": "python",
	"stdin_base64": "AP8=", "merge_stderr": true, "env": {"A": "1"},
	"files": [{"path": "a", "content": "x", "mode": "0755"}, {"source": "/etc/hostname"}],
	"mounts": [{"source": "/srv", "path": "/data", "writable": true}],
	"workdir": "/work", "user": "root", "setup": ["true"],
	"limits": {"timeout": 1.5, "cpu_time": "none", "setup_timeout": "1m30s", "memory": "1.5g", "cpus": 0.5, "pids": 9, "disk": "1GiB", "output": "1k"},
	"collect": {"paths": [], "exclude": [], "text_only": true, "since": "start", "store": false, "workspace": "w", "max_files": 3},
	"seccomp": "strict", "on_denial": "kill", "allowed_imports": [], "allow_hosts": ["example.com"], "cell": false,
	"compare": "exact", "stop_on_failure": true, "session_id": "s"
}`

func mustParse(t *testing.T, text string) job.Job {
	t.Helper()
	j, err := job.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// expectRefusal checks the reason of an invalid job, and that its message is one line with the given words.
func expectRefusal(t *testing.T, err error, reason, words string) {
	t.Helper()
	refused, ok := errors.AsType[*job.Error](err)
	if !ok || refused.Status != job.InvalidJob || refused.Reason != reason || !strings.Contains(refused.Message, words) || strings.Contains(refused.Message, "\n") {
		t.Errorf("got %#v, want reason %s and one line with %q", err, reason, words)
	}
}

func TestParseReadsEachKindOfValue(t *testing.T) {
	j := mustParse(t, everyField)
	limits := job.Limits{
		Timeout: job.Duration(1500 * time.Millisecond), CPUTime: job.Forever, SetupTimeout: job.Duration(90 * time.Second),
		Memory: 3 << 29, CPUs: 0.5, Pids: 9, Disk: 1 << 30, Output: 1024,
	}
	if j.Limits != limits || j.ID != json.Number("12345678901234567890") || string(j.StdinBase64) != "\x00\xff" {
		t.Errorf("got %+v", j)
	}
	if j.Collect.Paths == nil || j.AllowedImports == nil || j.Cell == nil || *j.Cell {
		t.Errorf("an empty list or a false became a missing field: %+v", j)
	}
	if err := j.Validate(); err != nil {
		t.Error(err)
	}
}

func TestParseReadsFilesAsEditorsSaveThem(t *testing.T) {
	const text = "\r\n{\r\n\t\"code\": \"é\",\r\n\t\"limits\": {\"memory\": null}\r\n}\r\n\r\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{text, "\ufeff" + text, string(wide)} {
		if j := mustParse(t, saved); !reflect.DeepEqual(j, job.Job{Code: "é"}) {
			t.Errorf("%q gave %+v", saved, j)
		}
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ text, reason, words string }{
		{``, "bad_json", "{braces}"},
		{`[{}]`, "bad_json", "{braces}"},
		{`{"code": "a`, "bad_json", "ends too soon"},
		{"{\n\"code\": 'a'}", "bad_json", "line 2, column 9"},
		{`{} {}`, "bad_json", "more text"},
		{"{\"code\": \"\xe9\"}", "bad_json", "not UTF-8"},
		{`{"lang": "go"}`, "unknown_field", `nearest is "language"`},
		{`{"timeout": 3}`, "unknown_field", `nearest is "limits.timeout"`},
		{`{"limits": {"memroy": "1g"}}`, "unknown_field", `nearest is "limits.memory"`},
		{`{"files": [{}, {"contents": ""}]}`, "unknown_field", `nearest is "files[1].content"`},
		{`{"command": "ls -l"}`, "bad_field", "command: it must be a list"},
		{`{"env": {"N": 1}}`, "bad_field", "env.N: it must be a string"},
		{`{"stdin_base64": "!"}`, "bad_field", "stdin_base64"},
		{`{"limits": {"memory": 512}}`, "bad_field", `"512m"`},
		{`{"limits": {"memory": "-1g"}}`, "bad_field", "negative"},
		{`{"limits": {"memory": "0m"}}`, "bad_field", "more than 0"},
		{`{"limits": {"disk": "99999999999t"}}`, "bad_field", "too large"},
		{`{"limits": {"timeout": 0}}`, "bad_field", `"none"`},
		{`{"limits": {"timeout": 1e30}}`, "bad_field", "too long"},
		{`{"limits": {"timeout": "soon"}}`, "bad_field", `"1m30s"`},
		{`{"limits": {"pids": 0}}`, "bad_field", "limits.pids"},
		{`{"limits": {"pids": 1.5}}`, "bad_field", "whole number"},
		{`{"limits": {"cpus": 0}}`, "bad_field", "limits.cpus"},
	} {
		_, err := job.Parse([]byte(c.text))
		expectRefusal(t, err, c.reason, c.words)
	}
}

func TestARefusedJobKeepsItsIdentity(t *testing.T) {
	j, err := job.Parse([]byte(`{"bogus": [1, {"id": "inner"}], "id": "a", "session_id": "s", "code": `))
	if result := job.ErrorResult(j, err); result.ID != "a" || result.SessionID != "s" || result.Status != job.InvalidJob {
		t.Errorf("got %+v", result)
	}
}

func TestTheSizeOfAJobHasALimitThatASettingMoves(t *testing.T) {
	large := []byte(`{"code": "` + strings.Repeat("x", 2048) + `"}`)
	t.Setenv("HUTCH_MAX_JOB_SIZE", "2k")
	_, err := job.Parse(large)
	expectRefusal(t, err, "job_too_large", "HUTCH_MAX_JOB_SIZE")
	t.Setenv("HUTCH_MAX_JOB_SIZE", "3k")
	mustParse(t, string(large))
	t.Setenv("HUTCH_MAX_JOB_SIZE", "3")
	_, err = job.Parse(large)
	expectRefusal(t, err, "bad_setting", "needs a unit")
}

func TestParseOverMergesObjectsAndReplacesLists(t *testing.T) {
	defaults := `{"code": "1", "stdin": "a", "env": {"A": "1", "B": "1"}, "limits": {"pids": 5, "memory": "64m"},
		"files": [{"path": "a", "content": "x"}], "mounts": [{"source": "/a", "path": "/a"}]}`
	got, err := job.ParseOver([]byte(defaults), []byte(`{"command": ["ls"], "env": {"B": "2"}, "limits": {"pids": 6}, "files": [{"path": "b"}]}`))
	want := job.Job{
		Command: []string{"ls"}, Stdin: "a", Env: map[string]string{"A": "1", "B": "2"}, Limits: job.Limits{Pids: 6, Memory: 64 << 20},
		Files: []job.Input{{Path: "b"}}, Mounts: []job.Mount{{Source: "/a", Path: "/a"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for line, want := range map[string][2]string{`{"code": "", "stdin": ""}`: {"", ""}, `{"code": null, "stdin": "\u0000"}`: {"1", "\x00"}} {
		if got, err := job.ParseOver([]byte(defaults), []byte(line)); err != nil || [2]string{got.Code, got.Stdin} != want {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
	_, err = job.ParseOver([]byte(`{"bogus": 1}`), []byte(`{}`))
	if err == nil || !strings.HasPrefix(err.Error(), "in the defaults") {
		t.Errorf("got %v", err)
	}
}

// FuzzParse holds that any bytes give a short refusal or a Job, and that a valid Job survives its defaults and JSON.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{everyField, `{}`, `{"id": {}}`, "\xff\xfe{\x00}\x00", `{"cases": [{"expected_stdout": ""}]}`, `{"limits": {"timeout": "7d"}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		j, err := job.Parse(data)
		if err == nil {
			err = j.Validate()
		}
		if err != nil {
			result := job.ErrorResult(j, err)
			if _, err := json.Marshal(result); err != nil || result.Status != job.InvalidJob || len(result.Message) > 2000 || !utf8.ValidString(result.Message) {
				t.Fatalf("a poor refusal: %+v, %v", result, err)
			}
			return
		}
		filled := j.WithDefaults()
		if !reflect.DeepEqual(filled, filled.WithDefaults()) {
			t.Fatalf("the defaults of %+v change when applied again", filled)
		}
		first, err := json.Marshal(filled)
		if err != nil {
			t.Fatal(err)
		}
		if second, _ := json.Marshal(mustParse(t, string(first))); string(first) != string(second) {
			t.Fatalf("%s came back as %s", first, second)
		}
	})
}
