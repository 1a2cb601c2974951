package integration

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

// build runs a script of build tools, which need the caller's own settings to find their caches.
func build(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	return succeed(t, cmd)
}

// TestInstall works on a clone of the last commit.
func TestInstall(t *testing.T) {
	t.Parallel()
	needRoot(t)
	repository, err := testbed.Repository()
	check(t, err)
	shared := newHome(t, "base", "python")
	clone := shared.Work + "/clone"
	commit := strings.TrimSpace(build(t, shared.Work, `git -c safe.directory='*' clone -q "file://$1" clone; git -C clone rev-parse HEAD`, repository))
	shared.must("image", "export", "-q", "base", "base.tar")

	for _, way := range []struct {
		name, script, prefix string
		packaged             bool
	}{
		{"clone", `make install PREFIX="$1"`, "", true},
		{"package", `make dist ARCHITECTURES="$(go env GOARCH)"; tar -tzf dist/hutch-*.tar.gz | grep -q /bin/hutch-agent; mkdir -p "$1/var/lib/dpkg"
			dpkg --root "$1" --log /dev/null --force-depends --force-script-chrootless --install dist/hutch_*.deb`, "/usr", true},
		{"go install", `GOBIN="$1/bin" GOFLAGS=-buildvcs=true go install ./cmd/...`, "", false},
	} {
		t.Run(way.name, func(t *testing.T) {
			h := newEmptyHome(t)
			build(t, clone, way.script, h.Base+"/installed")
			prefix := h.Base + "/installed" + way.prefix
			h.Binary = prefix + "/bin/hutch"
			h.expectInstalled(commit, shared.Work+"/base.tar")
			for _, pattern := range []string{"man/man1/hutch-session-create.1.gz", "bash-completion/completions/hutch", "zsh/*/_hutch", "fish/*/hutch.fish", "doc/hutch/LICENSE", "doc/hutch/NOTICES"} {
				if way.packaged && len(glob(prefix+"/share/"+pattern)) != 1 {
					t.Errorf("share/%s was not installed", pattern)
				}
			}
		})
	}

	t.Run("make run", func(t *testing.T) {
		if out := build(t, clone, `HUTCH_HOME=$1 make run 2>&1`, shared.Dir); !strings.Contains(out, "Hello from") || !strings.Contains(out, "/home/user/squares.csv") {
			t.Errorf("it printed %s", out)
		}
	})

	t.Run("another module", func(t *testing.T) {
		module := filepath.Dir(shared.write("module/main.go", example(t, "docs/architecture.md", "go")))
		// With every requirement listed, Go needs no module that building hutch has not fetched.
		build(t, module, `go mod init example.com/embedder; cp "$1/go.sum" .; sed -n '/^require (/,/^)/p' "$1/go.mod" >>go.mod
			go mod edit -require github.com/hutch/hutch@v0.0.0 -replace "github.com/hutch/hutch=$1"
			GOPROXY=off go build -o embedder`, clone)
		expectOutput(t, output{stdout: shared.in(t).host(module + "/embedder")}, 0, "42\n")
	})
}

func (h *home) expectInstalled(commit, baseArchive string) {
	h.t.Helper()
	binary, err := elf.Open(h.Binary)
	check(h.t, err)
	defer binary.Close()
	if version := h.must("version"); !strings.Contains(version, commit) || binary.Section(".interp") != nil {
		h.t.Errorf("it is not static, or does not show the commit %s: %s", commit, version)
	}
	h.must("image", "import", "-q", "base", baseArchive)
	check(h.t, os.Chown(h.write("note", "copied\n"), 1, 1)) // Looking up an owner's name can crash a static binary.
	recipe := fields{"from": "base", "files": []fields{{"source": "note", "path": "/note"}}, "run": []string{"echo built >>/note"}}
	h.must("image", "build", "-q", "app", "--file", h.write("app.json", shown(recipe)))
	expectOutput(h.t, h.call("exec", "--image", "app", "cat", "/note"), 0, "copied\nbuilt\n")
	h.must("mcp")
	h.host(filepath.Dir(h.Binary)+"/hutch-agent", "--help")
}
