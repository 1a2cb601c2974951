package testbed

import (
	"os"
	"testing"
)

// NeedRoot skips a test for an ordinary user. In CI it fails, so that a skip cannot turn a run green.
func NeedRoot(t testing.TB) {
	t.Helper()
	switch {
	case os.Geteuid() == 0:
	case os.Getenv("CI") == "true":
		t.Fatal("unfit host: needs root")
	default:
		t.Skip("needs root")
	}
}
