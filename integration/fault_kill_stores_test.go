package integration

import (
	"fmt"
	"strings"

	"github.com/hutch/hutch/internal/testbed"
)

// killedStores are the verbs of the image store and of workspaces.
var killedStores = map[string]killedVerb{
	"image import": {ownStore: true, prepare: func(k *killer) func() {
		old, whole := k.importMany("old"), k.importMany("new")
		return func() {
			k.must("image", "import", "-q", "app", "old.tar")
			k.must("image", "prune")
			_, done := k.interrupt("image", "import", "-q", "app", "new.tar")
			k.expectOldOrNew(done, k.exportedApp(), old, whole)
			k.expectTidyStore()
		}
	}},
	"image pull": {ownStore: true, prepare: func(k *killer) func() {
		reference := k.startRegistry("") + "/app:1"
		k.push(reference)
		k.must("image", "pull", "-q", "app", reference)
		whole := k.exportedApp()
		return func() {
			k.call("image", "rm", "app")
			k.must("image", "prune")
			k.expectTidyStore()
			_, done := k.interrupt("image", "pull", "-q", "app", reference)
			k.expectOldOrNew(done, k.exportedApp(), "", whole)
		}
	}},
	"image export": {ownStore: true, prepare: func(k *killer) func() {
		whole := k.importMany("new")
		return func() {
			_, done := k.interrupt("image", "export", "-q", "app", "app.tar")
			k.expectWholeOrAbsent(done, "app.tar", whole)
			k.expectOldOrNew(true, k.exportedApp(), "", whole)
			k.expectTidyStore()
		}
	}},
	"image rm": {ownStore: true, prepare: func(k *killer) func() {
		whole := k.importMany("new")
		return func() {
			_, done := k.interrupt("image", "rm", "app")
			k.expectOldOrNew(done, k.exportedApp(), whole, "")
			k.must("image", "import", "-q", "app", "new.tar")
			k.expectTidyStore()
		}
	}},
	"image prune": {ownStore: true, prepare: func(k *killer) func() {
		whole := k.importMany("new")
		return func() {
			k.must("image", "rm", "app")
			k.interrupt("image", "prune")
			// An import takes whatever layers it finds, so none may be half removed.
			k.must("image", "import", "-q", "app", "new.tar")
			k.expectOldOrNew(true, k.exportedApp(), "", whole)
			k.expectTidyStore()
		}
	}},
	"image build of a Dockerfile": building("Dockerfile", "FROM base\nCOPY program /app/\nENV FLAVOUR=%d\nRUN made by sh\nCOPY program /app/program\n"),
	"image build of a recipe": building("recipe.json",
		`{"from": "base", "env": {"FLAVOUR": "%d"}, "files": [{"source": "program", "path": "/app/program"}], "run": ["made by sh"]}`),
	"workspace rm":    removingStored(func(ids []string) []string { return append([]string{"workspace", "rm"}, ids...) }),
	"workspace prune": removingStored(func([]string) []string { return []string{"workspace", "prune", "--older-than", "0"} }),
	"workspace quota": {prepare: func(k *killer) func() {
		quota := func() string { return k.must("workspace", "quota", "--json") }
		return func() {
			changed := k.must("workspace", "quota", "--json", "2g")
			old := k.must("workspace", "quota", "--json", "1g")
			_, done := k.interrupt("workspace", "quota", "2g")
			k.expectOldOrNew(done, quota(), old, changed)
		}
	}},
}

// tinyImage returns a root in which sh and true are both testdata/account.c, which it also leaves in the working directory.
func (h *home) tinyImage() string {
	program := h.accountProgram("-static")
	return string(testbed.Tar("etc/passwd=root:x:0:0::/root:/bin/sh\n", testbed.File{Name: "bin/sh", Content: program}, testbed.File{Name: "bin/true", Content: program}))
}

// manyFiles returns an image whose two layers have that many files each, with a mark in every one.
func manyFiles(count int, mark string) []byte {
	var layers [2][]any
	for i := range 2 * count {
		layers[i%2] = append(layers[i%2], fmt.Sprintf("d%d/%d=%s", i%10, i, strings.Repeat(mark, 100)))
	}
	return testbed.NewLayout(testbed.Tar(layers[0]...), testbed.Tar(layers[1]...)).Archive()
}

// importMany imports MARK.tar as "app", and returns its export.
func (h *home) importMany(mark string) string {
	h.t.Helper()
	h.must("image", "import", "-q", "app", h.write(mark+".tar", string(manyFiles(20, mark))))
	return h.exportedApp()
}

// exportedApp returns "" if the image "app" is not installed.
func (h *home) exportedApp() string {
	h.t.Helper()
	out := h.call("image", "export", "-q", "app", "-")
	if out.code != 0 {
		expectOutput(h.t, out, 125, "", "not installed")
	}
	return out.stdout
}

func (h *home) expectTidyStore() {
	h.t.Helper()
	if left := glob(h.Dir + "/images/tmp/*"); len(left) > 0 {
		h.t.Errorf("left behind: %q", left)
	}
}

// building builds an image from a file whose text takes the trial's number, so that no cache has the result.
func building(name, format string) killedVerb {
	return killedVerb{ownStore: true, prepare: func(k *killer) func() {
		k.host("install", "-D", "account", "context/program")
		old := ""
		return func() {
			_, done := k.interrupt("image", "build", "-q", "app", "--file", k.write("context/"+name, fmt.Sprintf(format, k.trial)))
			printed := strings.Fields(k.must("exec", "--image", "app", "--user", "root", "--no-store", "/app/program"))
			flavour := printed[len(printed)-1]
			k.expectOldOrNew(done, flavour, old, fmt.Sprint(k.trial))
			old = flavour
			k.expectRecovery()
			k.must("image", "prune")
			k.expectTidyStore()
		}
	}}
}

// removingStored interrupts a command that removes the files of a job. Each of them is then gone, or whole.
func removingStored(command func(ids []string) []string) killedVerb {
	return killedVerb{prepare: func(k *killer) func() {
		return func() {
			var ids []string
			for _, file := range k.result("exec", "--json", "--", "sh", "-c", "seq 20 | split -l 1").Files {
				ids = append(ids, file.SHA256)
			}
			if _, done := k.interrupt(command(ids)...); done && len(k.stored()) > 0 {
				k.t.Errorf("still stored: %v", k.stored())
			}
			k.expectWholeObjects(nil)
			if left := glob(k.Dir + "/workspaces/default/*/*"); len(left) > 0 {
				k.t.Errorf("left behind: %q", left)
			}
		}
	}}
}
