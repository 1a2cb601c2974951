package images

import (
	"context"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The Go image takes the host's toolchain, since a distribution's is often too old for today's programs.
const (
	goImage  = "go"
	oldestGo = "go1.22"
)

type goToolchain struct{ root, version string }

func findGo(ctx context.Context) (goToolchain, error) {
	for _, program := range []string{"go", "/usr/local/go/bin/go"} { // sudo leaves the usual place out of PATH.
		out, err := exec.CommandContext(ctx, program, "env", "GOROOT", "GOVERSION").Output()
		root, found, _ := strings.Cut(string(out), "\n")
		if words := strings.Fields(found); err == nil && len(words) > 0 && version.Compare(words[0], oldestGo) >= 0 {
			return goToolchain{root, words[0]}, nil
		}
	}
	return goToolchain{}, fmt.Errorf("the host's Go toolchain, and there is no %s or later on PATH: install one", oldestGo)
}

// copyGo follows links, by which distributions spread a toolchain over several folders.
func copyGo(ctx context.Context, upper string) error {
	toolchain, err := findGo(ctx)
	if err != nil {
		return err
	}
	parent := filepath.Join(upper, "usr/local")
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	copier := exec.CommandContext(ctx, "cp", "-RL", "--", toolchain.root, filepath.Join(parent, "go"))
	if out, err := copier.CombinedOutput(); err != nil {
		return fmt.Errorf("copy the Go toolchain: %w: %.500s", err, out)
	}
	return nil
}
