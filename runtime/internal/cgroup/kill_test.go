package cgroup

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAGroupThatCannotBeReadIsNotEmpty(t *testing.T) {
	for _, list := range []string{"cgroup.events", "tasks", "child/tasks"} {
		dir := t.TempDir()
		// Reading a folder fails, as reading anything does once descriptors have run out.
		if err := os.MkdirAll(filepath.Join(dir, list), 0o755); err != nil {
			t.Fatal(err)
		}
		if empty(dir) {
			t.Errorf("a group whose %s cannot be read counts as empty, so nothing in it would be killed", list)
		}
	}
	if !empty(filepath.Join(t.TempDir(), "gone")) {
		t.Error("a group that is gone does not count as empty")
	}
}
