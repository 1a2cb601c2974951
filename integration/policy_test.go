package integration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// eachEntryPoint runs a test through every way in that takes a whole Job. The runner's flags are the operator's.
func eachEntryPoint(t *testing.T, test func(t *testing.T, h *home, run runner)) {
	t.Helper()
	eachPath(t, []string{"base"}, test)
	for _, name := range []string{"step", "step in a batch"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "base")
			id, run := h.session(append([]string{"--memory", "64m", "--timeout", "1m"}, baseSession...)...), h.run
			if name != "step" {
				run = h.batchRunner()
			}
			test(t, h, func(j any, flags ...string) result {
				step := asJSON(j).(fields)
				step["session_id"] = id
				return run(step, flags...)
			})
		})
	}
}

func TestPolicyHoldsAtEveryEntryPoint(t *testing.T) {
	t.Parallel()
	eachEntryPoint(t, func(t *testing.T, h *home, run runner) {
		open, private := h.write("open/a", "A"), h.write("private/b", "B")
		rules := h.write("policy.json", fmt.Sprintf(`{"limits": {"timeout": "1m", "pids": 300}, "users": ["user"], "paths": [%q]}`, filepath.Dir(open)))
		flags := []string{"--policy", rules, "--allow-path", h.Work}
		run(fields{"command": []string{"cat", "a"}, "files": []fields{{"source": open}}, "limits": fields{"pids": 300}}, flags...).expect(t, want{"stdout": "A"})
		for words, asked := range map[string]fields{
			"limits.timeout": {"limits": fields{"timeout": "none"}},
			"limits.pids":    {"limits": fields{"pids": 301}},
			"root":           {"user": "root"},
			"private":        {"files": []fields{{"source": private}}},
		} {
			asked["command"] = []string{"echo", "ran"}
			run(asked, flags...).expect(t, want{"status": "invalid_job", "reason": "policy", "message has": words, "stdout": ""})
		}
		run(fields{"command": []string{"true"}, "files": []fields{{"source": private}}}, "--allow-path", filepath.Dir(open)).
			expect(t, want{"status": "invalid_job", "reason": "path_not_allowed"})

		h.Env = append(h.Env, "HUTCH_POLICY="+h.write("images.json", `{"images": ["python"]}`))
		run(fields{"command": []string{"true"}}).expect(t, want{"status": "invalid_job", "reason": "policy", "message has": "base"})
	})
}

func TestPolicyHoldsForFlagsAndLowersDefaults(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("policy.json", `{"limits": {"memory": "16m"}, "hosts": [], "users": ["user"]}`)
	h.Env = append(h.Env, "HUTCH_POLICY=policy.json")
	h.run(shell(hog("100"), nil)).expect(t, want{"status": "out_of_memory", "message has": "16m"})
	expectOutput(t, h.call("exec", "--allow-host", "localhost", "true"), 125, "", "policy")
	expectOutput(t, h.call("run", "--memory", "17m", "--lang", "bash", "-c", "true"), 125, "", "policy")
	expectOutput(t, h.call("seccomp", "learn", "--save", "learned.json", "--user", "root", "--lang", "bash", "-c", "true"), 125, "", "policy")
}

func TestPolicyAndAuditLogStayWithASession(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("policy.json", `{"ttl": "4m", "limits": {"disk": "32m"}, "users": ["user"], "paths": []}`)
	create := []string{"--image", "base", "--policy", "policy.json", "--audit-log", "audit.log"}
	for _, past := range [][]string{{"--ttl", "5m"}, {"--ttl", "none"}, {"--disk", "33m"}, {"--mount", ".:/mnt"}} {
		h.result(slices.Concat([]string{"session", "create", "--json"}, create, past)...).expect(t, want{"status": "invalid_job", "reason": "policy"})
	}
	id := h.session(create...)
	if info := h.show(id); info.Limits.Disk.String() != "32m" || info.ExpiresAt.Sub(info.CreatedAt).Minutes() != 4 {
		t.Errorf("the defaults were not lowered: %+v", info)
	}
	h.killSupervisor(id)
	h.result("exec", "--json", "--session", id, "--user", "root", "true").expect(t, want{"status": "invalid_job", "reason": "policy"})
	expectOutput(t, h.call("session", "extend", id, "4m"), 125, "", "policy")
	expectOutput(t, h.call("session", "put", id, "policy.json"), 125, "", "policy")

	var story []string
	for _, line := range auditLines(t, filepath.Join(h.Work, "audit.log")) {
		story = append(story, fmt.Sprint(line.Status, " ", line.SessionID == id))
	}
	if wanted := append(slices.Repeat([]string{"invalid_job false"}, 4), "ok true", "invalid_job true"); !slices.Equal(story, wanted) {
		t.Errorf("the log tells %q", story)
	}
}

// auditLines reads an audit log. A line has enough of a Result's fields to be read as one.
func auditLines(t *testing.T, path string) (lines []result) {
	t.Helper()
	for line := range strings.Lines(contentOf(path)) {
		r := result{raw: line}
		check(t, json.Unmarshal([]byte(line), &r.Result))
		lines = append(lines, r)
	}
	return lines
}

func TestAuditLogHasALineForEachJobAtEveryEntryPoint(t *testing.T) {
	t.Parallel()
	eachEntryPoint(t, func(t *testing.T, h *home, run runner) {
		const code, secret = "echo $TOKEN; unshare --user true", "hunter2"
		ran := run(fields{"id": "a", "language": "bash", "code": code, "env": fields{"TOKEN": secret}, "limits": fields{"pids": 20}}, "--audit-log", "audit.log")
		ran.expect(t, want{"status": "failed", "stdout": secret + "\n"})
		run(fields{"id": "b", "command": []string{"true"}, "user": "admin"}, "--audit-log", "audit.log")

		log := filepath.Join(h.Work, "audit.log")
		lines := auditLines(t, log)
		if len(lines) != 2 || strings.Contains(contentOf(log), secret) {
			t.Fatalf("the log holds %s", contentOf(log))
		}
		lines[0].expect(t, want{
			"id": "a", "status": "failed", "code_sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(code))), "env_names": []string{"TOKEN"},
			"limits.pids": 20, "denies": "unshare", "isolation.image_digest has": "sha256:", "isolation.seccomp_sha256": ran.Isolation.SeccompSHA256,
		})
		lines[1].expect(t, want{"id": "b", "status": "invalid_job", "reason": "bad_field"})
	})
}
