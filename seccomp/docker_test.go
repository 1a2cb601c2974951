package seccomp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	dockerseccomp "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hutch/hutch/seccomp/internal/abi"
)

// dockerFile returns the path of Docker's own default.json, in its module.
func dockerFile() string {
	dir := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/moby/profiles/seccomp").Output())
	return filepath.Join(strings.TrimSpace(string(dir)), "default.json")
}

func TestDockersFileAllowsWhatItDoesUnderDocker(t *testing.T) {
	profile := must(Load(dockerFile(), ""))
	must(profile.Compile(Options{}))
	noCapabilities := &specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}}
	var allowed []string
	for _, entry := range must(dockerseccomp.LoadProfile(string(must(os.ReadFile(dockerFile()))), noCapabilities)).Syscalls {
		if entry.Action == specs.ActAllow {
			allowed = append(allowed, entry.Names...)
		}
	}
	for _, name := range abi.Calls() {
		if want := slices.Contains(allowed, name); profile.table.MayAllow(name) != want {
			t.Errorf("%s: Docker allows it: %t; hutch has %q", name, want, describe(profile.table, name))
		}
	}
}

func TestDefaultIsTighterThanDockers(t *testing.T) {
	docker, own := must(Load(dockerFile(), "")).table, must(Load("default", "")).table
	for _, name := range own.Names() {
		if own.MayAllow(name) && !docker.MayAllow(name) && (name != "arch_prctl" || runtime.GOARCH == "amd64") {
			t.Errorf("default allows %s, and Docker does not", name)
		}
	}
}

func TestDocumentedCountsAreTrue(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the documented counts are those of amd64")
	}
	page := string(must(os.ReadFile("../docs/security.md")))
	for label, name := range map[string]string{"Docker's default": dockerFile(), "`default`": "default", "`strict`": "strict"} {
		counts := must(Load(name, "")).Explain()
		if row := fmt.Sprintf("| %s | %d | %d |", label, counts.AllowedCalls, counts.SocketFamilies); !strings.Contains(page, row) {
			t.Errorf("docs/security.md lacks the row %s", row)
		}
	}
}
