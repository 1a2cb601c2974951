package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

// inSession returns what adds a new session's id to a tool's arguments.
func (c *mcpClient) inSession() (id string, with func(...fields) fields) {
	id = c.session()
	return id, func(more ...fields) fields {
		all := fields{"session_id": id}
		for _, each := range more {
			maps.Copy(all, each)
		}
		return all
	}
}

func edit(path, before, after string) fields {
	return fields{"path": path, "old_text": before, "new_text": after}
}

func TestMCPEditsAFile(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base", "--max-read", "8k", "--timeout", patience.String())
	_, with := c.inSession()
	run := func(command string) string { return c.must("run_command", with(fields{"command": command})).Stdout }
	run(`printf 'a = 1\n\tb = 1\naaa\n' >f; chmod 750 f; mkdir d; ln -s ../f d/link; printf '\xef\xbb\xbfone\r\ntw\xf6\r\n' >saved
		printf 'a\0' >binary; seq 5000 >long; seq 100 119 >many`)

	c.refuses("edit_file", with(edit("f", "= 1", "= 2")), "occurs 2 times, first at line 1 and last at line 2")
	c.refuses("edit_file", with(edit("f", "aa", "b")), "occurs 2 times")
	c.refuses("edit_file", with(edit("f", "c = 1", "")), "occurs 0 times: copy")
	c.refuses("edit_file", with(edit("f", "    b = 1", "")), "other spaces")
	c.refuses("edit_file", with(edit("f", "", "x")), "empty")
	c.refuses("edit_file", with(edit("f", "b", "b")), "the same")
	c.refuses("edit_file", with(edit("f", "a", strings.Repeat("x", 3000)), fields{"all": true}), "--max-read")
	c.refuses("edit_file", with(fields{"path": "f", "old_text": "b"}), "needs new_text")
	c.refuses("edit_file", with(edit("long", "4999", "")), "--max-read")
	c.refuses("edit_file", with(edit("binary", "a", "")), "not text")
	c.refuses("edit_file", with(edit("absent", "a", "")), "absent")

	c.must("edit_file", with(edit("d/link", "aaa\n", "")))
	if all := c.must("edit_file", with(edit("f", "= 1", "= $&"), fields{"all": true})); all.at("replaced") != 2.0 {
		t.Errorf("the reply is %s", all.raw)
	}
	c.must("edit_file", with(edit("saved", "one\ntw", "1\n2\ntw")))
	if got := run(`cat f; stat -c %a f; readlink d/link; printf '\xef\xbb\xbf1\r\n2\r\ntw\xf6\r\n' | cmp - saved`); got != "a = $&\n\tb = $&\n750\n../f\n" {
		t.Errorf("the edits left %q", got)
	}

	// Clients send a model's calls at once.
	for line := 100; line < 120; line++ {
		c.start("edit_file", with(edit("many", fmt.Sprintln(line), "")))
	}
	for range 20 {
		var reply struct{ Result toolReply }
		if check(t, c.replies.Decode(&reply)); reply.Result.IsError {
			t.Errorf("an edit failed: %s", reply.Result.text())
		}
	}
	if left := run("cat many"); left != "" {
		t.Errorf("the edits of these lines were lost: %q", left)
	}
}

func TestMCPReadsRangesOfLines(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base", "--max-text", "1k", "--max-read", "8k", "--timeout", patience.String())
	_, with := c.inSession()
	c.must("run_command", with(fields{"command": `printf 'a\r\n\nc\nd' >f; seq 1000 9999 >long`}))
	for wanted, lines := range map[string]fields{
		"\nc\n": {"start_line": 2, "end_line": 3}, "a\r\n": {"end_line": 1}, "d": {"start_line": 4}, "c\nd": {"start_line": 3, "end_line": 99},
	} {
		if part := c.must("read_file", with(lines, fields{"path": "f"})); part.text() != wanted || part.at("content") != wanted || part.at("total_lines") != 4.0 {
			t.Errorf("%v gave %q and %s", lines, part.text(), part.raw)
		}
	}
	var read string
	for offset := any(0); offset != nil; {
		part := c.must("read_file", with(fields{"path": "long", "start_line": 11, "end_line": 510, "offset": offset}))
		read, offset = read+part.at("content").(string), part.at("next_offset")
	}
	if len(read) != 2500 || !strings.HasPrefix(read, "1010\n") || !strings.HasSuffix(read, "\n1509\n") {
		t.Errorf("the parts add up to %q", read)
	}
	c.refuses("read_file", with(fields{"path": "f", "start_line": 5}), "has 4 lines")
	c.refuses("read_file", with(fields{"path": "f", "start_line": 3, "end_line": 2}), "before the start")
	c.refuses("read_file", with(fields{"path": "f", "start_line": -1}), "start_line")
	c.refuses("read_file", with(fields{"path": "long", "start_line": 5000}), "--max-read")
}

func TestMCPKeepsAPatchUpToDate(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.repository("project", map[string]string{"a": "old\n"})
	c := h.startMCP("--image", "base", "--copy", "project:.", "--patch-dir", "new/patches", "--max-text", "1k", "--timeout", patience.String())
	id, with := c.inSession()
	kept := h.Work + "/new/patches/" + id + ".patch"
	expectFiles := func(wanted string) {
		t.Helper()
		var names []string
		for line := range strings.Lines(mustRead(t, kept)) {
			if _, name, found := strings.Cut(line, " b/"); found && strings.HasPrefix(line, "diff --git") {
				names = append(names, strings.TrimSpace(name))
			}
		}
		if got := strings.Join(names, " "); got != wanted {
			t.Errorf("the kept patch has %q, and not %q", got, wanted)
		}
	}
	if none := c.must("get_patch", with()); !strings.Contains(none.text(), "No file") {
		t.Errorf("a new session has the patch %q", none.text())
	}
	c.must("edit_file", with(edit("a", "old", "new")))
	expectFiles("a")
	wantContent(t, kept, c.must("get_patch", with()).text())
	c.must("checkpoint", with())
	c.must("write_file", with(fields{"path": "b", "content_base64": []byte{0, 1}}))
	expectFiles("a b")
	c.must("execute_code", with(fields{"language": "bash", "code": "seq 5000 >c; echo last >d"}))
	expectFiles("a b c d")

	long := c.must("get_patch", with())
	if text := long.text(); len(text) > 1500 || long.at("truncated") != true || !strings.Contains(text, "[binary content") || !strings.Contains(text, "a/d b/d") {
		t.Errorf("a long patch came as %s", text)
	}
	whole, _ := c.resource(long.Content[1].URI)
	wantContent(t, kept, whole)

	c.must("run_command", with(fields{"command": "mkfifo pipe"})).expect(t, want{"warnings.0 has": "out of date"})
	expectFiles("a b c d")
	c.refuses("get_patch", with(), "FIFO")
	c.must("rollback", with())
	expectFiles("a")

	c.process(id, "echo late >e; exec sleep $((1000 + 1))")
	eventually(t, "the process has written", func() bool { return h.isRunning("sleep 1001") })
	c.must("destroy_sandbox_session", with())
	expectFiles("a e")
	h.git("project", "apply", kept)
	wantContent(t, h.Work+"/project/a", "new\n")
}

// Debian ships a Go library as its whole source, with the tests. In this version, FtoaWithDigits(20, 0) is "2".
const humanizePackage, humanizeVersion = "golang-github-dustin-go-humanize-dev", "1.0.0-3"

func TestMCPModelFixesABugInARealProject(t *testing.T) {
	t.Parallel()
	h := newHome(t, "go")
	h.host("dpkg-deb", "--extract", cachedDebianPackage(t, humanizePackage, humanizeVersion), h.Work+"/package")
	check(t, os.Rename(h.Work+"/package/usr/share/gocode/src/github.com/dustin/go-humanize", h.Work+"/project"))
	h.repository("project", map[string]string{"go.mod": "module github.com/dustin/go-humanize\n"})
	c := h.startMCP("--image", "go", "--copy", "project:.", "--patch-dir", "patches", "--timeout", patience.String())
	id, with := c.inSession()

	// Each step takes what it needs from the text of the reply before, as a model would.
	var file string
	var line int
	found := c.must("run_command", with(fields{"command": `grep -n '^func stripTrailingZeros' *.go | tr : ' '`}))
	_, err := fmt.Sscanf(found.text(), "stdout:\n%s %d", &file, &line)
	check(t, err)
	head := c.must("read_file", with(fields{"path": file, "start_line": line, "end_line": line + 1})).text()

	c.must("write_file", with(fields{"path": "bug_test.go", "content": `package humanize

import "testing"

func TestWholeNumbersKeepTheirZeros(t *testing.T) {
	if got := FtoaWithDigits(20, 0); got != "20" {
		t.Errorf("20 became %s", got)
	}
}
`}))
	// The project's tests that draw random input are left out, so that this one is certain.
	test := with(fields{"command": "go test -vet=off -v -skip 'StripTrailingDigits|Reltime' ."})
	c.refuses("run_command", test, "20 became 2\n")
	const fix = "\tif !strings.Contains(s, \".\") {\n\t\treturn s\n\t}\n"
	c.must("edit_file", with(edit(file, head, strings.Replace(head, "\n", "\n"+fix, 1))))
	c.call("run_command", test).expect(t, want{"stdout has": "--- PASS: TestFtoaWithDigits", "stdout lacks": "FAIL"})
	c.must("run_command", with(fields{"command": "rm bug_test.go"}))
	patch := c.must("get_patch", with()).text()
	c.close()

	kept := h.Work + "/patches/" + id + ".patch"
	wantContent(t, kept, patch)
	h.git("project", "apply", "--index", kept)
	if changed := h.git("project", "diff", "HEAD", "--numstat"); changed != "3\t0\tftoa.go\n" || !strings.Contains(mustRead(t, h.Work+"/project/ftoa.go"), fix) {
		t.Errorf("the patch changed %s:\n%s", changed, patch)
	}
}

// cachedDebianPackage returns the file of a package, which it fetches once from the host's apt sources.
func cachedDebianPackage(t *testing.T, name, version string) string {
	t.Helper()
	cache, err := testbed.Cache()
	check(t, err)
	file := filepath.Join(cache, name+"_"+version+"_all.deb")
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return file
	}
	dir, err := os.MkdirTemp(cache, "partial-")
	check(t, err)
	defer os.RemoveAll(dir)
	apt := func(args ...string) output {
		cmd := exec.Command(needProgram(t, "apt-get"), append([]string{"-qq", "-o", "Dir::State::Lists=" + dir, "-o", "Dir::Cache=" + dir}, args...)...)
		cmd.Dir = dir
		return finish(t, cmd)
	}
	updated := apt("update") // It fails for any one source that is out of reach.
	if out := apt("download", name+"="+version); out.code != 0 {
		unfit(t, "cannot fetch %s %s, which is in Debian 12: %s%s", name, version, updated.stderr, out.stderr)
	}
	check(t, os.Rename(filepath.Join(dir, filepath.Base(file)), file))
	return file
}
