package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.json")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func load(t *testing.T, text string) *Policy {
	t.Helper()
	p, err := Load(save(t, text))
	check(t, err)
	return p
}

func parse(t *testing.T, text string) job.Job {
	t.Helper()
	j, err := job.Parse([]byte(text))
	check(t, err)
	return j
}

func admit(p *Policy, j job.Job) error { return p.Check(p.Fit(j).WithDefaults()) }

func reason(err error) string {
	if err == nil {
		return ""
	}
	return job.ErrorResult(job.Job{}, err).Reason
}

func TestEachRuleAllowsItsEdgeAndRefusesWhatIsPastIt(t *testing.T) {
	for _, c := range []struct{ policy, within, past string }{
		{`{"limits": {"timeout": 5}}`, "", `{"limits": {"timeout": "none"}}`},
		{`{"limits": {"cpu_time": 5}}`, "", `{"limits": {"cpu_time": 5.001}}`},
		{`{"limits": {"setup_timeout": 5}}`, "", `{"limits": {"setup_timeout": 6}}`},
		{`{"limits": {"memory": "64m"}}`, "", `{"limits": {"memory": "65m"}}`},
		{`{"limits": {"cpus": 0.5}}`, "", `{"limits": {"cpus": 0.6}}`},
		{`{"limits": {"pids": 8}}`, "", `{"limits": {"pids": 9}}`},
		{`{"limits": {"disk": "8m"}}`, "", `{"limits": {"disk": "9m"}}`},
		{`{"limits": {"output": "1k"}}`, "", `{"limits": {"output": "1025b"}}`},
		{`{"collect": {"max_file_size": "1k"}}`, "", `{"collect": {"max_file_size": "2k"}}`},
		{`{"collect": {"max_total_size": "1k"}}`, "", `{"collect": {"max_total_size": "2k"}}`},
		{`{"collect": {"max_files": 1}}`, "", `{"collect": {"max_files": 2}}`},
		{`{"collect": {"max_inline": "1k"}}`, "", `{"collect": {"max_inline": "2k"}}`},
		{`{"images": ["python*"]}`, `{"image": "python-data"}`, `{"image": "base"}`},
		{`{"users": ["user"]}`, `{"user": "user"}`, `{"user": "root"}`},
		{`{"seccomp": ["strict"]}`, `{"seccomp": "strict"}`, `{"seccomp": "default"}`},
		{`{"seccomp": ["default", "/profiles"]}`, `{"seccomp": "/profiles/a.json"}`, `{"seccomp": "/tmp/a.json"}`},
		{`{"workspaces": ["a"]}`, `{"collect": {"workspace": "a"}}`, `{"collect": {"workspace": "default"}}`},
		{`{"hosts": []}`, `{}`, `{"allow_hosts": ["example.com"]}`},
		{`{"paths": []}`, `{"files": [{"path": "a"}]}`, `{"files": [{"source": "/etc/hostname"}]}`},
		{`{"paths": []}`, `{"seccomp": "strict"}`, `{"seccomp": "/tmp/a.json"}`},
		{`{"paths": ["/srv"]}`, `{"mounts": [{"source": "/srv", "path": "/a"}]}`, `{"mounts": [{"source": "/srv", "path": "/a", "writable": true}]}`},
		{`{"writable_paths": ["/srv/a"]}`, `{"mounts": [{"source": "/srv/a/b", "path": "/a", "writable": true}]}`, `{"mounts": [{"source": "/srv/ab", "path": "/a"}]}`},
	} {
		p := load(t, c.policy)
		if c.within == "" {
			c.within = c.policy // A ceiling is written as the limit itself is.
		}
		for _, allowed := range []string{c.within, `{}`} {
			if err := admit(p, parse(t, allowed)); err != nil {
				t.Errorf("%s refuses %s: %v", c.policy, allowed, err)
			}
		}
		if err := admit(p, parse(t, c.past)); reason(err) != "policy" {
			t.Errorf("%s answers %s with %v", c.policy, c.past, err)
		}
		if err := admit(nil, parse(t, c.past)); err != nil {
			t.Errorf("no policy refuses %s: %v", c.past, err)
		}
	}
}

func TestAHighCeilingRaisesNoDefault(t *testing.T) {
	got := load(t, `{"limits": {"memory": "8g", "pids": 16, "cpu_time": 60}}`).Fit(job.Job{}).WithDefaults().Limits
	if got.Memory != 512<<20 || got.Pids != 16 || got.CPUTime.String() != "1m" {
		t.Errorf("got %+v", got)
	}
}

func TestTheCeilingOnALifetime(t *testing.T) {
	p := load(t, `{"ttl": "1h"}`)
	if p.CheckTTL(p.TTL) != nil || reason(p.CheckTTL(p.TTL+1)) != "policy" || reason(p.CheckTTL(job.Forever)) != "policy" {
		t.Error("the ceiling is not at one hour")
	}
}

func TestAHostRuleCoversOnlyNarrowerOnes(t *testing.T) {
	for allowed, c := range map[string]struct{ within, past []string }{
		"example.com":       {[]string{"EXAMPLE.com.", "example.com:22"}, []string{"a.example.com", "*.example.com", "*"}},
		"example.com:443":   {[]string{"example.com:443"}, []string{"example.com", "example.com:80"}},
		"*.example.com":     {[]string{"a.example.com", "*.a.example.com:80", "*.example.com"}, []string{"example.com", "badexample.com", "*.com"}},
		"*":                 {[]string{"*", "example.com", "*.com"}, []string{"10.0.0.1", "[::1]:80", "localhost", "127.0.0.1."}},
		"[2001:db8::1]:443": {[]string{"[2001:DB8::1]:443"}, []string{"2001:db8::1"}},
	} {
		for _, wanted := range c.within {
			if !covers(allowed, wanted) {
				t.Errorf("%s does not cover %s", allowed, wanted)
			}
		}
		for _, wanted := range c.past {
			if covers(allowed, wanted) {
				t.Errorf("%s covers %s", allowed, wanted)
			}
		}
	}
}

func TestLinksDoNotLeadOutOfAnAllowedFolder(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	inside, outside := base+"/inside", base+"/outside"
	check(t, os.MkdirAll(inside+"/real", 0o755))
	check(t, os.MkdirAll(outside+"/deep", 0o755))
	check(t, os.Symlink(outside+"/deep", inside+"/out"))
	check(t, os.Symlink("real", inside+"/alias"))
	p := &Policy{Paths: []string{inside}}
	for _, source := range []string{outside, inside + "/../outside", inside + "/out", inside + "/out/..", inside + "/out/missing", inside + "2"} {
		j := job.Job{Files: []job.Input{{Source: source}}}
		if _, err := CheckPaths(j, []string{inside}); reason(err) != "path_not_allowed" || reason(admit(p, j)) != "policy" {
			t.Errorf("%s is let through: %v, %v", source, err, admit(p, j))
		}
	}
	j := job.Job{Files: []job.Input{{Source: inside + "/alias"}}}
	got, err := CheckPaths(j, []string{inside})
	if want := (job.Input{Source: inside + "/real", Path: "alias"}); err != nil || got.Files[0].Source != want.Source || got.Files[0].Path != want.Path {
		t.Errorf("got %+v, %v", got.Files, err)
	}
	if _, err := CheckPaths(j, []string{""}); err == nil {
		t.Error("an empty folder name allows something")
	}
}

func TestABadPolicyIsAnErrorAndNeverNoPolicy(t *testing.T) {
	for path, words := range map[string]string{
		"/no/such/policy":                        "--policy",
		save(t, ``):                              "{braces}",
		save(t, `{"image": []}`):                 `nearest is "images"`,
		save(t, `{"version": 2, "new": true}`):   "upgrade hutch",
		save(t, `{"limits": {"pids": -1}}`):      "limits.pids",
		save(t, `{"limits": {"pids": 0}}`):       "limits.pids",
		save(t, `{"limits": {"cpus": 0}}`):       "limits.cpus",
		save(t, `{"users": ["ad min"]}`):         "is no account",
		save(t, `{"paths": ["data"]}`):           "absolute",
		save(t, `{"seccomp": ["stirct"]}`):       "stirct",
		save(t, `{"limits": {"memory": "512"}}`): "512m",
	} {
		if p, err := Load(path); p != nil || reason(err) != "bad_policy" || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}

func TestTheFlagWinsOverTheVariable(t *testing.T) {
	t.Setenv(Variable, save(t, "\ufeff{\"images\": [\"variable\"]}\r\n"))
	for path, want := range map[string]string{"": "variable", save(t, `{"images": ["flag"]}`): "flag"} {
		if p, err := Load(path); err != nil || p.Images[0] != want {
			t.Errorf("got %+v, %v", p, err)
		}
	}
}

// FuzzCeilings holds that whatever a policy admits stays below each of its ceilings.
func FuzzCeilings(f *testing.F) {
	f.Add(`{"limits": {"memory": "64m", "disk": "8m", "cpu_time": 1}}`, `{"limits": {"memory": "32m"}}`)
	f.Add("{\"version\": 1, \"limits\": {\"cpus\": 0.5}, \"hosts\": [\"*\"]}", `{"allow_hosts": ["a:1"]}`)
	f.Fuzz(func(t *testing.T, policyText, jobText string) {
		p, err := decode([]byte(policyText))
		j, jobErr := job.Parse([]byte(jobText))
		if err != nil || jobErr != nil || j.Validate() != nil || admit(p, j) != nil {
			return
		}
		got, most := p.Fit(j).WithDefaults().Limits, p.Limits
		for _, pair := range [][2]float64{
			{float64(got.Timeout), float64(most.Timeout)},
			{float64(got.CPUTime), float64(most.CPUTime)},
			{got.CPUs, most.CPUs},
			{float64(got.Memory), float64(most.Memory)},
			{float64(got.Disk), float64(most.Disk)},
			{float64(got.Pids), float64(most.Pids)},
		} {
			if pair[1] != 0 && pair[0] > pair[1] {
				t.Fatalf("%+v is admitted under %+v", got, most)
			}
		}
	})
}
