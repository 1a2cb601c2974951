package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// layerOf makes a file for each path, or a whiteout for one that starts with "-".
func layerOf(t *testing.T, paths ...string) *os.File {
	t.Helper()
	dir := t.TempDir()
	for _, path := range paths {
		kind := uint32(unix.S_IFREG)
		if strings.HasPrefix(path, "-") {
			kind = unix.S_IFCHR
		}
		path = filepath.Join(dir, strings.TrimPrefix(path, "-"))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := unix.Mknod(path, kind|0o600, 0); err != nil {
			t.Fatal(err)
		}
	}
	layer, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = layer.Close() })
	return layer
}

// The first release's sessions have folders of their own that are not opaque, in which a whiteout would show.
func TestAJoinedLayerRemovesOnlyWhatTheImageHas(t *testing.T) {
	upper := layerOf(t, "-etc/gone", "-own/gone", "own/new")
	source := Source{Lowers: []*os.File{layerOf(t, "own/gone", "own/old"), layerOf(t, "etc/gone")}, Restored: 1}
	now, _, err := scan(t.Context(), upper)
	if err != nil {
		t.Fatal(err)
	}
	got, err := source.planAll(t.Context(), now)
	wanted := []plan{
		{name: "etc", children: []plan{{name: "gone", action: remove}}},
		{name: "own", children: []plan{{name: "new", action: replace}, {name: "old", action: replace}}},
	}
	if err != nil || fmt.Sprint(got.children) != fmt.Sprint(wanted) {
		t.Errorf("got %v, %v", got, err)
	}
}
