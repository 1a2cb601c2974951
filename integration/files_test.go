package integration

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"
)

// bash returns a Job that runs a script, with more fields.
func bash(script string, more ...fields) fields {
	return merged(fields{"language": "bash", "code": script}, more...)
}

func merged(j fields, more ...fields) fields {
	for _, extra := range more {
		maps.Copy(j, extra)
	}
	return j
}

func collecting(collect fields) fields { return fields{"collect": collect} }

func withInputs(contents map[string]string) fields {
	var files []fields
	for path, content := range contents {
		files = append(files, fields{"path": path, "content": content})
	}
	return fields{"files": files}
}

func TestFilesInAResult(t *testing.T) {
	t.Parallel()
	one := withInputs(map[string]string{"in": "1"})
	eachPath(t, []string{"base"}, func(t *testing.T, _ *home, run runner) {
		for name, c := range map[string]struct {
			job  fields
			want want
		}{
			"every field": {bash("mkdir out; printf hi > out/a.txt"), want{"files.0": fields{
				"path": "/home/user/out/a.txt", "relative_path": "out/a.txt", "name": "a.txt", "change": "added", "type": "file",
				"mode": "0644", "size": 2, "mime": "text/plain", "sha256": idOf("hi"), "content": "hi",
				"workspace_ref": "workspace://" + idOf("hi") + "#text/plain",
			}, "files.1": nil, "warnings": nil}},
			"a mode":        {bash("chmod 700 in", one), want{"changes": fields{"in": "modified"}, "files.0.mode": "0700"}},
			"an empty file": {bash(": > e"), want{"files.0.content": "", "files.0.mime": "text/plain"}},
			"only empty folders": {
				bash("mkdir -p a/b c/__pycache__; rmdir gone; touch c/__pycache__/x", fields{"files": []fields{{"path": "gone/"}}}),
				want{"changes": fields{"a/b": "added", "gone": "deleted"}, "files.0.type": "dir"},
			},
			"names that are not UTF-8": {bash(`ln -s $'\xfe' $'a\xff'`), want{
				"files.0.name": "a\uFFFD", "files.0.path_base64": []byte("/home/user/a\xff"), "files.0.target_base64": []byte("\xfe"),
			}},
			"types": {
				bash(`printf '\x89PNG\r\n\x1a\n\0\0\0\rIHDR' > 1.txt; echo '# a' > 2.md; echo '{"a": 1}' > 3; echo a > 4.png; printf 'caf\xe9,1\n' > 5.csv`),
				want{
					"files.0.mime": "image/png", "files.1.mime": "text/markdown", "files.2.mime": "application/json",
					"files.3.mime": "text/plain", "files.4.mime": "text/csv", "files.4.content": nil,
				},
			},
			"large text comes by reference": {bash("yes | head -c 1048577 > t"), want{"files.0.content": nil, "files.0.workspace_ref has": "#text/plain"}},
			"or inline if it is not stored": {
				bash("yes | head -c 1048577 > t", collecting(fields{"store": false})), want{"files.0.content has": "y\ny", "files.0.encoding": nil},
			},
			"text only reads to the end": {
				bash(`(yes é | head -c 99999; printf '\0') > late; yes é | head -c 99999 > text; rm in`, one, collecting(fields{"text_only": true})),
				want{"changes": fields{"text": "added", "in": "deleted"}},
			},
			"since start": {
				bash("touch run", one, fields{"setup": []string{"touch setup"}}, collecting(fields{"since": "start"})),
				want{"changes": fields{"in": "added", "setup": "added", "run": "added"}},
			},
			"globs": {
				bash("mkdir -p a/b b .git; touch a/x.log a/b/y b/y .git/z keep", collecting(fields{"exclude": []string{"*.log", "a/b", "/home/*/keep"}})),
				want{"changes": fields{"b/y": "added", ".git/z": "added"}},
			},
			"one file, and a path through a link": {
				bash("touch a b /run/x", fields{"user": "root"}, collecting(fields{"paths": []string{"a", "/var/run"}})),
				want{"changes": fields{"a": "added", "x": "added"}},
			},
			"nothing": {bash("touch a", collecting(fields{"paths": []string{}})), want{"changes": fields{}}},
			"max_files": {
				bash("touch a b c d e", collecting(fields{"max_files": 2})),
				want{"changes": fields{"a": "added", "b": "added"}, "files_omitted": 3, "warnings.0 has": "max_files"},
			},
			"max_file_size and max_total_size": {
				bash("printf 123456 > a; printf 12345 > b; printf 1234 > c; printf 123 > d", collecting(fields{"max_file_size": "5b", "max_total_size": "8b"})),
				want{
					"files.0.skipped has": "max_file_size", "files.0.size": 6, "files.1.content": "12345",
					"files.2.skipped has": "max_total_size", "files.2.workspace_ref": nil, "files.3.content": "123",
				},
			},
			"max_inline": {
				bash("printf 123 > a; printf 123 > b", collecting(fields{"max_inline": "5b", "store": false})),
				want{"files.0.content": "123", "files.1.content": nil, "files.1.skipped has": "max_inline"},
			},
		} {
			if r := run(c.job); len(r.faults(c.want)) > 0 {
				t.Errorf("%s: %s\nin %.2000s", name, strings.Join(r.faults(c.want), "\n"), r)
			}
		}
		givenTime(t, func(limit time.Duration) error {
			return run(shell("touch a; sleep 600", fields{"timeout": limit.Seconds()})).mismatch(want{"status": "timeout", "changes": fields{"a": "added"}})
		})
	})
}

func TestPlainListOfChanges(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("edit", "1")
	h.write("gone", "12")
	out := h.call("exec", "--copy", "edit", "--copy", "gone", "--", "bash", "-c",
		`head -c 2048 /dev/zero > edit; rm gone; mkdir empty; ln -s edit link; touch $'\e[2Jred\n\xff'`)
	const expected = `hutch: 5 files changed
  A        0 B  /home/user/\x1b[2Jred\n\xff
  M    2.0 KiB  /home/user/edit
  A             /home/user/empty/
  D        2 B  /home/user/gone
  A             /home/user/link -> edit
`
	if out.stderr != expected || out.stdout != "" {
		t.Errorf("stdout: %q, stderr:\n%s", out.stdout, out.stderr)
	}
	if out = h.call("exec", "--", "bash", "-c", "touch {1..100}"); !strings.HasSuffix(out.stderr, "  and 70 more (see --json)\n") {
		t.Errorf("a long list ends in %q", out.stderr)
	}
}

func TestInputs(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	secret := h.write("secret", "of the host")
	check(t, os.Chmod(h.write("tree/bin/tool", "echo tool"), 0o755))
	check(t, os.Symlink(secret, h.Work+"/tree/link"))
	check(t, os.Truncate(h.write("tree/sparse", "start"), 100<<30))
	h.run(bash(`stat -c '%n %U %a %s' tree/bin/tool tree/sparse a/b/key /tmp/secret; stat -c %U a tree tree/link; od -An -tx1 raw; cat tree/link`, fields{
		"files": []fields{
			{"source": "tree"},
			{"source": secret, "path": "/tmp"},
			{"path": "a/b/key", "content": "old"},
			{"path": "a/b/key", "content": "k", "mode": "0600"},
			{"path": "raw", "content_base64": "AP8="},
		},
	})).expect(t, want{
		"status": "failed", "stderr has": "No such file", "changes": fields{},
		"stdout": "tree/bin/tool user 755 9\ntree/sparse user 644 107374182400\na/b/key user 600 1\n/tmp/secret user 644 11\nuser\nuser\nuser\n 00 ff\n",
	})

	// A link among the inputs leads to the sandbox's folder of that name, not to the host's.
	check(t, os.Symlink(h.Work, h.Work+"/tree/work"))
	through := []fields{{"path": h.Work + "/"}, {"source": "tree"}, {"path": "tree/work/secret", "content": "job"}, {"path": "tree/link", "content": "job"}}
	h.run(bash("cat "+secret, fields{"files": through})).expect(t, want{"stdout": "job"})
	wantContent(t, secret, "of the host")

	for message, files := range map[string][]fields{
		"no file or folder":  {{"source": "missing"}},
		"FIFO or device":     {{"source": "/dev/null"}},
		"is a folder":        {{"path": "/etc", "content": "x"}},
		"cannot be a folder": {{"path": "a"}, {"path": "a/b"}},
		"hidden by":          {{"path": "/proc/x"}},
		"limits.disk":        {{"path": "big", "content": strings.Repeat("x", 5<<20)}},
		"no reference":       {{"path": "a", "workspace_ref": "../../images"}},
	} {
		h.run(bash("echo ran", fields{"files": files, "limits": fields{"disk": "4m"}})).
			expect(t, want{"status": "invalid_job", "message has": message, "stdout": ""})
	}
}

func TestInputsBesideMounts(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	for _, name := range []string{"project/data/copied", "project/kept", "outer/in/hidden", "inner/shown"} {
		h.write(name, "")
	}
	expectOutput(t, h.call("exec", "--copy", "project:/p", "--mount", "inner:/p/data", "ls", "/p/data/shown", "/p/kept"), 0, "/p/data/shown\n/p/kept\n", "was not copied")
	expectOutput(t, h.call("exec", "--mount", "outer:/data", "--mount", "inner://data/in", "ls", "/data/in"), 0, "shown\n")
}

func wantContent(t *testing.T, path, expected string) {
	t.Helper()
	if content, err := os.ReadFile(path); err != nil || string(content) != expected {
		t.Errorf("%s holds %.200q (%v), want %.200q", path, content, err, expected)
	}
}

func TestHostileUpper(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base", "python")
	secret := h.write("host/secret", "of the host")

	r := h.run(bash(fmt.Sprintf(`ln -s %s file; ln -s %s/host dir; mkfifo pipe; mkdir shut; echo in > shut/in; chmod 0 shut/in shut
		truncate -s 500G hole; for i in {1..200}; do ln hole hole$i; done`, secret, h.Work),
		collecting(fields{"paths": []string{".", "dir/secret"}})), "--out", "out", "--timeout", "none")
	r.expect(t, want{
		"files.0.type": "symlink", "files.2.size": 500 << 30, "files.2.skipped has": "max_file_size",
		"files.203.type": "other", "files.204.content": "in\n", "files.204.mode": "0000",
	})
	if strings.Contains(r.raw, "of the host") || strings.Contains(r.raw, idOf("of the host")) {
		t.Errorf("the host's file was read: %.2000s", r)
	}

	// A baseline and a comparison read these too.
	h.run(bash("printf x | dd of=hole bs=1 seek=400G conv=notrunc", fields{"setup": []string{"truncate -s 500G hole same; mkfifo pipe"}})).
		expect(t, want{"changes": fields{"hole": "modified"}})

	fewDescriptors := func(code string) result {
		cmd := h.under("ulimit -n 200", "run", "--json", "--timeout", "none", "--lang", "python", "-c", "import os\n"+code)
		out := finish(t, cmd)
		return parseResult(t, out.stdout, out.stderr)
	}
	const descend = "for _ in range(%d): os.mkdir('%[2]s'); os.chdir('%[2]s')\n"
	fewDescriptors(fmt.Sprintf(descend, 5000, "d")+"open('f', 'w').write('deep'); open('/home/user/z', 'w')").
		expect(t, want{"files.0.relative_path": strings.Repeat("d/", 5000) + "f", "files.0.content": "deep", "files.1.name": "z"})
	fewDescriptors(fmt.Sprintf(descend, 3000, strings.Repeat("n", 255))).
		expect(t, want{"files.0.skipped has": "too deep", "files.1": nil, "warnings.0 has": "not examined"})
	r = fewDescriptors(fmt.Sprintf(descend, 100, strings.Repeat("n", 255)) + "for n in range(2000): open(str(n), 'w')")
	if len(r.Files)+r.FilesOmitted != 2000 || len(r.raw) > 16<<20 {
		t.Errorf("long paths gave %d files and %d omitted, in %d bytes", len(r.Files), r.FilesOmitted, len(r.raw))
	}
	fewDescriptors("for n in range(12000): open(str(n), 'w')").expect(t, want{"files.9999.type": "file", "files_omitted": 2000})
}
