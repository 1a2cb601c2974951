// Package testbed gives the integration tests and the benchmarks what they share: the built binary, the cached images
// and throwaway homes to run it in.
package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Repository returns the root of the checkout that holds the working directory.
var Repository = sync.OnceValues(func() (string, error) {
	out, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout with go list: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})

// Binary returns the hutch under test: $HUTCH_TEST_BINARY, or else the checkout's own, brought up to date.
var Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("HUTCH_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := Repository()
	if err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(context.Background(), "make", "-C", root, "bin/hutch").CombinedOutput(); err != nil {
		return "", fmt.Errorf("make bin/hutch: %w\n%s", err, out)
	}
	return filepath.Join(root, "bin", "hutch"), nil
})

// Cache returns the folder that outlives a run. It is a hutch home itself, which "make images" fills.
func Cache() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "hutch-test"), err
}
