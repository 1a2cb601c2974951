package cgroup

import (
	"os"
	"path/filepath"
	"testing"
)

func TestALimitThatWasNotWrittenIsNotRemembered(t *testing.T) {
	dir := t.TempDir()
	host := &Host{version: &v2{}}
	for c := range host.bases {
		host.bases[c] = dir
	}
	g := &Group{host: host, limits: Limits{CPUs: 1, Pids: 10}}
	for _, missing := range []string{"pids.max", "cpu.max"} {
		if err := g.Update(2, 20); err == nil {
			t.Fatalf("without %s the limits count as set", missing)
		}
		if err := os.WriteFile(filepath.Join(dir, missing), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	err := g.Update(2, 20)
	if written, _ := os.ReadFile(filepath.Join(dir, "cpu.max")); err != nil || string(written) != "200000 100000" {
		t.Errorf("cpu.max holds %q: %v", written, err)
	}
}
