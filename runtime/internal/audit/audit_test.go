package audit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func readLog(t *testing.T, path string) (entries []entry, text string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		var e entry
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		entries = append(entries, e)
	}
	return entries, string(data)
}

func TestALineHoldsHashesAndOutcomeButNoSecret(t *testing.T) {
	const secret = "hunter2"
	path := filepath.Join(t.TempDir(), "audit.log")
	j := job.Job{
		ID: "a\nb", Code: "abc", Args: []string{secret}, Command: []string{secret}, Setup: []string{secret}, Stdin: secret,
		Env: map[string]string{"KEY": secret, "SLIP=" + secret: ""}, Files: []job.Input{{Path: "a", Content: secret}},
		Cases: []job.Case{{Stdin: secret}}, Limits: job.Limits{Memory: 64 << 20},
	}
	result := job.NewResult(j.ID, job.Denied)
	result.Stdout, result.Stderr, result.Message, result.Files = secret, secret, secret, []job.File{{Content: new(secret)}}
	result.Denied, result.Isolation = []job.Denial{{Kind: "syscall", Name: "ptrace", Count: 2}}, job.Isolation{ImageDigest: "sha256:1", SeccompSHA256: "2"}
	if err := Append(path, j, result); err != nil {
		t.Fatal(err)
	}
	entries, text := readLog(t, path)
	if len(entries) != 1 || strings.Contains(text, secret) {
		t.Fatalf("got %s", text)
	}
	for _, want := range []string{
		`"version":1`, `"code_sha256":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"`, `"env_names":["KEY","SLIP"]`,
		`"memory":"64m"`, `"image_digest":"sha256:1"`, `"seccomp_sha256":"2"`, `"status":"denied"`, `"name":"ptrace"`, `"files_changed":1`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %s", text, want)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the log: %v, %v", info.Mode(), err)
	}
}

func TestLinesWrittenAtOnceStayWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.log")
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() {
			if err := Append(path, job.Job{ID: i, Image: strings.Repeat("x", 100_000)}, job.NewResult(i, job.OK)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	entries, _ := readLog(t, path)
	ids := map[any]bool{}
	for _, e := range entries {
		ids[e.ID] = true
	}
	if len(entries) != 50 || len(ids) != 50 {
		t.Errorf("%d lines hold %d ids", len(entries), len(ids))
	}
}

func TestALogThatCannotBeWrittenIsAnError(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "no", "audit.log")
	for _, err := range []error{Check(missing), Append(missing, job.Job{}, job.Result{}), Append("/dev/full", job.Job{}, job.Result{})} {
		if err == nil || job.ErrorResult(job.Job{}, err).Reason != "audit_log" {
			t.Errorf("got %v", err)
		}
	}
}
