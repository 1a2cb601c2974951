package integration

import (
	"os"
	"strings"
	"testing"
)

func TestOut(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("out/old", "stays")
	r := h.run(bash(`mkdir -p sub/empty; echo one > sub/a; echo tool > tool; chmod 6755 tool; echo work > both; echo output > /output/both
			ln -s ../tool sub/good; ln -s /etc absolute; ln -s ../.. sub/up; ln -s .. sub/top; ln -s sub/top/.. chain; mkfifo pipe; rm old`,
		withInputs(map[string]string{"old": ""})), "--out", "out")
	r.expect(t, want{"warnings.0 has": "3 more were left out of --out", "warnings.1 has": "output/both"})
	for name, content := range map[string]string{"sub/a": "one\n", "sub/good": "tool\n", "both": "work\n", "output/both": "output\n", "old": "stays"} {
		wantContent(t, h.Work+"/out/"+name, content)
	}
	for _, name := range []string{"absolute", "sub/up", "chain", "pipe"} {
		if _, err := os.Lstat(h.Work + "/out/" + name); err == nil {
			t.Errorf("%s was written", name)
		}
	}
	if info, err := os.Stat(h.Work + "/out/tool"); err != nil || info.Mode()&^0o077 != 0o700 {
		t.Errorf("tool: %v, %v", info.Mode(), err)
	}
	if _, err := os.ReadDir(h.Work + "/out/sub/empty"); err != nil {
		t.Error(err)
	}
}

func TestOutNeverWritesThroughALink(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	outside := h.write("outside/file", "untouched")
	h.write("out/keep", "")
	check(t, os.Symlink(outside, h.Work+"/out/soft"))
	check(t, os.Link(outside, h.Work+"/out/hard"))
	check(t, os.Symlink("../outside", h.Work+"/out/dir"))
	h.run(bash("mkdir -p dir/new; echo job | tee soft hard dir/file dir/new/file"), "--out", "out").expect(t, want{
		"status": "sandbox_error", "reason": "out", "message has": "a link or a file", "stdout": "job\n", "files.0.content": "job\n",
	})
	wantContent(t, outside, "untouched")
	wantContent(t, h.Work+"/out/soft", "job\n")
	wantContent(t, h.Work+"/out/hard", "job\n")
	if made := glob(h.Work + "/outside/*"); len(made) != 1 {
		t.Errorf("outside: %v", made)
	}
	h.run(bash("echo ran"), "--out", outside+"/below").expect(t, want{"status": "invalid_job", "message has": "--out", "stdout": ""})
}

func TestPatch(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.write("project/notes", "one\ntwo\n")
	h.write("project/logo", "\x00\x01")
	project := fields{"files": []fields{{"source": "project", "path": "."}}}
	before := gitView(t, h.Work+"/project")

	// What is listed has no bearing on the patch.
	h.run(bash(`sed -i s/two/2/ notes; seq 900000 > long; head -c 9999 /dev/urandom >> logo; touch $'\xff' /output/elsewhere; mkdir .git; touch .git/x`,
		project, collecting(fields{"paths": []string{}, "text_only": true, "max_files": 1})), "--patch", "new/changes.patch").expect(t, want{})
	patch, err := os.ReadFile(h.Work + "/new/changes.patch")
	check(t, err)
	if !strings.Contains(string(patch), "--- a/notes\n+++ b/notes\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n") {
		t.Errorf("the patch has no diff by lines: %.300s", patch)
	}
	for _, c := range []struct {
		flag  string
		files int
	}{{"--binary", 4}, {"--reverse", 2}} {
		if out := gitApply(h, h.Work+"/project", c.flag, "../new/changes.patch"); out.code != 0 || len(gitView(t, h.Work+"/project")) != c.files {
			t.Fatalf("git apply %s gave %q: %s", c.flag, gitView(t, h.Work+"/project"), out.stderr)
		}
	}
	if after := gitView(t, h.Work+"/project"); shown(after) != shown(before) {
		t.Errorf("reversing the patch gave %v, want %v", after, before)
	}

	// The image's own files are old versions too.
	out := h.must("exec", "--user", "root", "--workdir", "/etc", "--patch", "/dev/stdout", "--", "sh", "-c", "echo added >> issue")
	if !strings.HasPrefix(out, "diff --git a/issue b/issue\n") || !strings.HasSuffix(out, "\n+added\n") {
		t.Errorf("the patch on stdout is %q", out)
	}
}

func TestPatchIsWholeOrNotWritten(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	for message, j := range map[string]fields{
		"FIFO":          bash("touch a; mkfifo z"),
		"max_file_size": bash("touch a; truncate -s 500G z"),
		"max_total":     bash("echo 123 | tee a b", collecting(fields{"max_total_size": "5b"})),
		"refuses":       bash("mkdir -p x/.GIT/hooks; touch x/.GIT/hooks/pre-commit"),
		"was not kept":  bash("rm in", withInputs(map[string]string{"in": "123", "a": "456"}), collecting(fields{"max_total_size": "5b"})),
		"no folder":     bash("rm -r /work; touch /work", fields{"workdir": "/work", "user": "root"}),
	} {
		h.run(j, "--patch", "changes.patch").expect(t, want{"status": "sandbox_error", "reason": "patch", "message has": message})
		if left, _ := os.ReadDir(h.Work); len(left) > 0 {
			t.Fatalf("%s: left %v", message, left)
		}
	}
}
