package integration

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hutch/hutch/runtime/job"
)

// These are defaults: a longer search is go test -run Property -rapid.checks 1000 -rapid.seed N.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// The operations go to the inputs, which lie in the upper dir, and to folders of the image.
const (
	shuffledInputs = "/work"
	shuffledImage  = "/etc/apt /usr/share/base-files /etc/security"
)

// node is an entry of a listing that testdata/shuffle.py prints.
type node struct {
	Type, Mode, SHA256, Target string
	Filled                     bool
}

type listings struct{ Before, After map[string]node }

func drawName(t *rapid.T) string {
	return rapid.SampledFrom([]string{"a", "b", "a.txt", "a b", "new\nline", `q"\`, "é", ".wh.a"}).Draw(t, "name")
}

func drawContent(t *rapid.T) []byte {
	line := rapid.OneOf(rapid.SampledFrom([]string{"", "same", "dos\r", "-- a", `\ x`}), rapid.StringMatching(`[a-z]{1,3}`))
	text := rapid.Map(rapid.SliceOfN(line, 0, 30), func(lines []string) []byte { return []byte(strings.Join(lines, "\n")) })
	return rapid.OneOf(text, text, rapid.SliceOfN(rapid.Byte(), 0, 200)).Draw(t, "content")
}

func drawOperations(t *rapid.T, atLeast int) string {
	kinds := []string{
		"remake", "remove", "rename", "edit a line", "to a file", "to a folder", "to a link", "create", "mkdir", "symlink", "hard link",
		"chmod", "touch", "rewrite", "append", "truncate", "edit, keeping the time", "edit through a mapping", "fifo",
	}
	operation := rapid.Custom(func(t *rapid.T) fields {
		return fields{
			"kind": rapid.SampledFrom(kinds).Draw(t, "kind"), "tree": rapid.SampledFrom([]int{0, 1, 0, 2, 0, 3}).Draw(t, "tree"),
			"path": rapid.IntRange(0, 40).Draw(t, "path"), "other": rapid.IntRange(0, 99).Draw(t, "other"),
			"name": drawName(t), "data": hex.EncodeToString(drawContent(t)),
		}
	})
	return shown(rapid.SliceOfN(operation, atLeast, 30).Draw(t, "operations"))
}

// drawInputs fills a new folder of the host.
func drawInputs(t *rapid.T, h *home) string {
	dir, err := os.MkdirTemp(h.Work, "inputs")
	check(h.t, err)
	for range rapid.IntRange(3, 12).Draw(t, "inputs") {
		path := dir
		for range rapid.IntRange(1, 3).Draw(t, "depth") {
			path = filepath.Join(path, drawName(t))
		}
		// Where an earlier input is in the way, this one is left out.
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = os.WriteFile(path, drawContent(t), rapid.SampledFrom([]os.FileMode{0o644, 0o755}).Draw(t, "mode"))
	}
	return dir
}

func shuffleScript(t *testing.T) string {
	script, err := os.ReadFile("testdata/shuffle.py")
	check(t, err)
	return string(script)
}

func shuffleJob(script, operations string) fields {
	return fields{
		"command": append([]string{"python3", "-Bc", script, operations, shuffledInputs}, strings.Fields(shuffledImage)...),
		"collect": fields{"paths": []string{"/"}, "exclude": []string{}, "store": false},
	}
}

// shuffleSetup gives the baseline whiteouts and opaque folders of its own. It leaves the inputs alone.
func shuffleSetup(t *rapid.T) (operations, command string) {
	return drawOperations(t, 0), `python3 -Bc "$SCRIPT" "$OPERATIONS" ` + shuffledImage + " >/dev/null"
}

func listingsOf(t *rapid.T, r result) (l listings) {
	if err := json.Unmarshal([]byte(r.Stdout), &l); err != nil {
		t.Fatalf("no listings in %.2000s", r)
	}
	return l
}

// expectedChanges compares two whole listings.
func expectedChanges(l listings) map[string]string {
	expected, paths := map[string]string{}, maps.Clone(l.Before)
	maps.Copy(paths, l.After)
	for path := range paths {
		before, after := l.Before[path], l.After[path]
		was, is := before.Type != "" && !before.Filled, after.Type != "" && !after.Filled
		switch {
		case before == after || before.Type == "dir" && after.Type == "dir":
		case was && is:
			expected[path] = fmt.Sprint("modified", after)
		case is:
			expected[path] = fmt.Sprint("added", after)
		case was:
			before.SHA256 = ""
			expected[path] = fmt.Sprint("deleted", before)
		}
	}
	return expected
}

func checkChanges(t *rapid.T, files []job.File, l listings) {
	got, expected := map[string]string{}, expectedChanges(l)
	for _, file := range files {
		got[file.Path] = fmt.Sprint(file.Change, node{Type: file.Type, Mode: file.Mode, SHA256: file.SHA256, Target: file.Target})
	}
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(expected))) {
		if got[path] != expected[path] {
			t.Fatalf("%q: hutch says %q, the listings say %q", path, got[path], expected[path])
		}
	}
	if len(files) != len(got) || !slices.IsSortedFunc(files, func(a, b job.File) int { return strings.Compare(a.Path, b.Path) }) {
		t.Fatalf("the files are not sorted, or one comes twice: %v", files)
	}
}

// checkPatch applies the patch to the inputs. git keeps content, links and whether the owner may execute.
func checkPatch(t *rapid.T, h *home, r result, inputs string, after map[string]node) {
	expected, hasFIFO := map[string]string{}, false
	for path, n := range after {
		if name, inside := strings.CutPrefix(path, shuffledInputs); inside && n.Type != "dir" {
			expected[name] = fmt.Sprint(n.SHA256, n.Target, n.Type == "file" && n.Mode[1]&1 == 1)
			hasFIFO = hasFIFO || n.Type == "other"
		}
	}
	patch, err := os.ReadFile(inputs + ".patch")
	if hasFIFO != (err != nil) || hasFIFO != (r.Reason == "patch") {
		t.Fatalf("with a FIFO: %v; the patch: %v; the Result: %s %s", hasFIFO, err, r.Status, r.Message)
	} else if hasFIFO {
		return
	}
	if out := gitApply(h, inputs, "--allow-empty", inputs+".patch"); out.code != 0 {
		t.Fatalf("git apply: %s\n%.4000s", out.stderr, patch)
	}
	if got := gitView(h.t, inputs); !reflect.DeepEqual(got, expected) {
		t.Fatalf("the patch gave %q, the sandbox has %q\n%.4000s", got, expected, patch)
	}
}

func gitApply(h *home, dir string, args ...string) output {
	cmd := exec.Command(needProgram(h.t, "git"), append([]string{"apply"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(slices.Clone(h.Env), "GIT_CEILING_DIRECTORIES="+h.Base)
	return finish(h.t, cmd)
}

func gitView(t *testing.T, dir string) map[string]string {
	view := map[string]string{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		if target, err := os.Readlink(path); err == nil {
			view[path[len(dir):]] = fmt.Sprint(target, false)
			return nil
		}
		content, err := os.ReadFile(path)
		view[path[len(dir):]] = fmt.Sprintf("%x%v", sha256.Sum256(content), info.Mode()&0o100 != 0)
		return err
	}))
	return view
}

func TestPropertyChangesOfAJob(t *testing.T) {
	t.Parallel()
	h, script := newHome(t, "python"), shuffleScript(t)
	rapid.Check(t, func(t *rapid.T) {
		inputs := drawInputs(t, h)
		operations, setup := shuffleSetup(t)
		j := shuffleJob(script, drawOperations(t, 8))
		maps.Copy(j, fields{
			"image": "python", "user": "root", "workdir": shuffledInputs, "files": []fields{{"source": inputs, "path": "."}},
			"setup": []string{setup}, "env": fields{"SCRIPT": script, "OPERATIONS": operations},
		})
		if os.Geteuid() == 0 && rapid.Bool().Draw(t, "on ext4") {
			j["limits"] = fields{"disk": "300m"}
		}
		r := h.run(j, "--patch", inputs+".patch")
		l := listingsOf(t, r)
		checkChanges(t, r.Files, l)
		checkPatch(t, h, r, inputs, l.After)
	})
}
