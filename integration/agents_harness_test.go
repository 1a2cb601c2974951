package integration

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

// buildSiblings brings the programs beside hutch up to date, unless the binary under test was given.
var buildSiblings = sync.OnceValue(func() error {
	if os.Getenv("HUTCH_TEST_BINARY") != "" {
		return nil
	}
	root, err := testbed.Repository()
	if err != nil {
		return err
	}
	if out, err := exec.Command("make", "-C", root, "bin/hutch-mcp", "bin/hutch-agent", "bin/hutch-serve").CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
})

// agent returns hutch-agent with these variables added, not yet started.
func (h *home) agent(env []string, args ...string) *exec.Cmd {
	h.t.Helper()
	check(h.t, buildSiblings())
	cmd := h.command(args...)
	cmd.Path = filepath.Join(filepath.Dir(h.Binary), "hutch-agent")
	cmd.Args[0], cmd.Env = cmd.Path, append(cmd.Env, env...)
	return cmd
}

// agentReport runs hutch-agent to its end. Its report is enough like a Result for expect to work on it.
func agentReport(t *testing.T, cmd *exec.Cmd, exitCode int) result {
	t.Helper()
	out := finish(t, cmd)
	if out.code != exitCode {
		t.Errorf("want exit code %d, got %d\n%.3000s%.3000s", exitCode, out.code, out.stdout, out.stderr)
	}
	return parseResult(t, out.stdout, out.stderr)
}

// cachedNPM returns the folder in which npm once ran with these arguments, which must pin their versions.
func cachedNPM(t *testing.T, name string, args ...string) string {
	t.Helper()
	return cachedFetch(t, "npm/"+name, func(dir string) *exec.Cmd {
		check(t, os.WriteFile(dir+"/package.json", []byte("{}"), 0o644))
		return exec.Command(needProgram(t, "npm"), append(args, "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-update-notifier")...)
	})
}

var fetching sync.Mutex

// cachedFetch returns the folder of the tests' cache in which a command once ran.
func cachedFetch(t *testing.T, name string, fetch func(dir string) *exec.Cmd) string {
	t.Helper()
	fetching.Lock()
	defer fetching.Unlock()
	cache, err := testbed.Cache()
	check(t, err)
	dir := filepath.Join(cache, name)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	check(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	check(t, err)
	defer os.RemoveAll(partial)
	cmd := fetch(partial)
	cmd.Dir = partial
	if out := finish(t, cmd); out.code != 0 {
		unfit(t, "%s: %s", cmd, out.stderr)
	}
	if err := os.Rename(partial, dir); !errors.Is(err, fs.ErrExist) { // Another run may have been quicker.
		check(t, err)
	}
	return dir
}

// isRunning reports whether a process of this home has the text in its command line.
func (h *home) isRunning(text string) bool {
	return strings.Contains(strings.Join(h.processes(), "\n"), text)
}
