package integration

import (
	"strings"
	"testing"
)

// newHomeWithTree has an image "tree" in which /t holds a/x, a/deep/y and b/z.
func newHomeWithTree(t *testing.T) *home {
	needRoot(t)
	h := newHomeWithBase(t)
	id := h.session("--image", "base", "--user", "root", "--setup", "mkdir -p /t/a/deep /t/b; cd /t; echo x >a/x; echo y >a/deep/y; echo z >b/z")
	h.must("session", "commit", id, "tree")
	h.must("session", "rm", id)
	return h
}

// rename fails where mv would copy.
const rename = `rename() { perl -e 'rename $ARGV[0], $ARGV[1] or die $!' "$@"; }; set -e; `

func TestRenamingAFolderOfTheImage(t *testing.T) {
	t.Parallel()
	h := newHomeWithTree(t)
	inTree := fields{"image": "tree", "user": "root", "workdir": "/t"}
	for script, changes := range map[string]fields{
		"rename a c":                                  {"a/x": "deleted", "a/deep/y": "deleted", "c/x": "added", "c/deep/y": "added"},
		"rename a c; rename c a":                      {},
		"rename a/deep b/in; echo >>b/in/y":           {"a/deep/y": "deleted", "b/in/y": "added"},
		"rename a c; rename b a; rename c b; rm b/x":  {"a/x": "deleted", "a/deep/y": "deleted", "a/z": "added", "b/z": "deleted", "b/deep/y": "added"},
		"mkdir n; rename a n/a; rename n/a/deep n/up": {"a/x": "deleted", "a/deep/y": "deleted", "n/a/x": "added", "n/up/y": "added"},
	} {
		r := h.run(bash(rename+script, inTree))
		r.expect(t, want{"changes": changes})
		for _, file := range r.Files {
			if file.Change == "added" && !strings.HasPrefix(*file.Content, file.Name+"\n") {
				t.Errorf("%s: %s holds %q", script, file.Path, *file.Content)
			}
		}
	}
	// What the setup renamed lies in a layer below each case.
	h.run(bash(rename+"rename c/deep d; echo >>c/x", inTree, fields{"setup": []string{rename + "rename a c"}, "cases": []fields{{}}}, collecting(fields{"paths": []string{"."}}))).
		expect(t, want{"cases.0.files.0.path": "/t/c/deep/y", "cases.0.files.1.change": "modified", "cases.0.files.2.content": "y\n", "cases.0.files.3": nil})

	id := h.session("--image", "tree", "--user", "root", "--workdir", "/t")
	h.cell(id, rename+"rename a c").expect(t, want{"files.3.content": "x\n"})
	h.cell(id, "echo new >c/x").expect(t, want{"changes": fields{"c/x": "modified"}})
	h.killSupervisor(id)
	const listing = "./b/z:z\n./c/deep/y:y\n./c/x:new\n"
	// The VM has no git, and the image has patch.
	h.run(bash("patch -s -p1; grep -r . ./*/ | sort", inTree, fields{"stdin": h.must("session", "changes", id, "--patch", "-")})).expect(t, want{"stdout": listing})
	h.must("session", "commit", id, "renamed")
	expectOutput(t, h.call("exec", "--image", "renamed", "--", "sh", "-c", "cd /t; grep -r . . | sort"), 0, listing)
}

func TestOwnersPast65535AreKept(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHomeWithBase(t)
	id := h.session("--image", "base", "--user", "root", "--setup", "touch /f; chown 1876543210:70000 /f")
	h.must("session", "commit", id, "owned")
	expectOutput(t, h.call("exec", "--image", "owned", "--", "stat", "-c", "%u:%g", "/f"), 0, "1876543210:70000\n")
}
