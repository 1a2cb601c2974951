package integration

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func (h *home) git(dir string, args ...string) string {
	h.t.Helper()
	cmd := exec.Command(needProgram(h.t, "git"), slices.Concat([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args)...)
	cmd.Dir, cmd.Env = h.Work+"/"+dir, h.Env
	return succeed(h.t, cmd)
}

// repository commits these files, ignored or not.
func (h *home) repository(dir string, files map[string]string) {
	h.t.Helper()
	for name, content := range files {
		h.write(dir+"/"+name, content)
	}
	h.git(dir, "init", "-q")
	h.git(dir, "add", "-Af")
	h.git(dir, "commit", "-qm", "start")
}

func TestPatchHoldsWhatGitWouldAdd(t *testing.T) {
	t.Parallel()
	const edit = `for f in a.py kept.log node_modules/x/i.js .cache/c .pytest_cache/v new.py new.log sub/deep/o.tmp sub/keep.tmp private; do
		mkdir -p $(dirname $f); echo edited >>$f; done; rm node_modules/x/gone.js old.log`
	expected := "M  .cache/c\nM  a.py\nM  kept.log\nA  new.py\nD  node_modules/x/gone.js\nM  node_modules/x/i.js\nA  sub/keep.tmp\n"
	copied := []string{"--copy", "project:."}
	for name, patch := range map[string]func(h *home) string{
		"cold": func(h *home) string {
			return h.must(withFlags(copied, "exec", "--patch", "-", "--", "sh", "-c", edit)...)
		},
		"step": func(h *home) string {
			return h.must("exec", "-s", h.session(append(copied, baseSession...)...), "--patch", "-", "--", "sh", "-c", edit+"; echo noise")
		},
		"session": func(h *home) string {
			id := h.session(append(copied, baseSession...)...)
			h.cell(id, edit).expect(h.t, nil)
			h.killSupervisor(id)
			return h.must("session", "changes", id, "--patch", "-")
		},
		"put": func(h *home) string {
			id := h.session(baseSession...)
			h.must("session", "put", id, "project", ".")
			h.cell(id, edit).expect(h.t, nil)
			return h.must("session", "changes", id, "--patch", "-")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "base")
			h.repository("project", map[string]string{
				".gitignore": "\ufeff*.log\r\nnode_modules/\r\n", "sub/.gitignore": "*.tmp\n!keep.tmp\n",
				"a.py": "a\n", "kept.log": "k\n", "node_modules/x/i.js": "i\n", "node_modules/x/gone.js": "g\n", ".cache/c": "c\n",
			})
			for name, content := range map[string]string{".git/info/exclude": "/private\n", ".pytest_cache/.gitignore": "*\n", ".pytest_cache/v": "v\n", "old.log": "o\n"} {
				h.write("project/"+name, content)
			}
			h.git("project", "apply", h.write("fix.patch", patch(h)))
			h.git("project", "add", "-A")
			if got := h.git("project", "status", "--porcelain"); got != expected {
				t.Errorf("the patch changed\n%s", got)
			}
			wantContent(t, h.Work+"/project/.pytest_cache/v", "v\n")
			wantContent(t, h.Work+"/project/old.log", "o\n")
			if left := slices.Concat(glob(h.Work+"/-"), glob(h.Work+"/project/new.log"), glob(h.Work+"/project/private")); len(left) > 0 {
				t.Errorf("made %q", left)
			}
		})
	}
}

func TestIgnoreRulesAreReadAsGitReadsThem(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.repository("project", map[string]string{
		".gitignore": strings.Join([]string{
			"# note", `\#hash`, `\!bang`, "/top", "dir/", "!dir/back", "in/**", "!in/back", "**/any/x", "a/**/z", "m/*.c", "[0-9]?.n", "[!a-y].one",
			"{b,c}", `space\ `, "trailing  ", "*.o", "!keep.o", "star*", "!star/",
		}, "\n"),
		"sub/.gitignore": "!*.o\n/own\n",
	})
	names := []string{
		"# note", "#hash", "!bang", "top", "sub/top", "dir/back", "sub/dir", "in/f", "in/back", "in/d/back", "any/x", "q/r/any/x/f", "a/z", "a/b/c/z",
		"m/a.c", "m/n/a.c", "1a.n", "a1.n", "z.one", "a.one", "b", "{b,c}", "space ", "space", "trailing", "x.o", "keep.o", "sub/x.o", "own", "sub/own",
		"star/f", "stars",
	}
	const script = `for name; do mkdir -p "$(dirname "./$name")"; echo new >"./$name"; done`
	patch := h.must(append([]string{"exec", "--copy", "project:.", "--patch", "-", "--", "sh", "-c", script, "sh"}, names...)...)
	h.git("", "clone", "-q", "project", "patched")
	h.git("patched", "apply", "--index", h.write("fix.patch", patch))
	for _, name := range names {
		h.write("project/"+name, "new\n")
	}
	h.git("project", "add", "-A")
	if got, expected := h.git("patched", "ls-files"), h.git("project", "ls-files"); got != expected {
		t.Errorf("the patch gives\n%s\nand git\n%s", got, expected)
	}
}

func TestCopyingARepositoryThatPointsOutsideSaysSo(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	h.repository("whole", map[string]string{"a": "a\n"})
	h.git("whole", "worktree", "add", "-q", "../worktree")
	h.git("", "clone", "-q", "--shared", "whole", "shared")
	warned := map[string]string{"worktree": "/whole/.git/worktrees", "shared": "/whole/.git/objects"}
	for _, dir := range slices.Sorted(maps.Keys(warned)) {
		expectOutput(t, h.call("exec", "--copy", dir+":.", "true"), 0, "", "git", warned[dir])
		expectOutput(t, h.call("session", "put", h.session(baseSession...), dir), 0, "", "git", warned[dir])
	}
	check(t, os.RemoveAll(h.Work+"/whole/.git/worktrees"))
	expectOutput(t, h.call("exec", "--copy", "whole:.", "true"), 0, "")
}
