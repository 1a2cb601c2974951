package images

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

func TestWhatAnImageRunsSurvivesCommitAndExport(t *testing.T) {
	s := newStore(t)
	layout := testbed.Layout{}
	settings := testbed.Object{"Entrypoint": []string{"/app", "-v"}, "Cmd": []string{"serve"}, "User": "www:www", "WorkingDir": "srv/www/"}
	_, err := importArchive(t, s, "imported", layout.Index(layout.Image(testbed.Object{"config": settings}, testbed.Tar("app=1"))).Archive())
	check(t, err)

	upper, err := os.Open(t.TempDir())
	check(t, err)
	defer upper.Close()
	_, err = s.Commit(t.Context(), "committed", acquire(t, s, "imported"), upper, nil)
	check(t, err)

	var archive bytes.Buffer
	check(t, s.Export(t.Context(), acquire(t, s, "committed"), &archive))
	_, err = importArchive(t, s, "exported", archive.Bytes())
	check(t, err)

	want := []any{[]string{"/app", "-v"}, []string{"serve"}, "www:www", "/srv/www"}
	for _, name := range []string{"imported", "committed", "exported"} {
		image := acquire(t, s, name)
		if got := []any{image.Entrypoint, image.Cmd, image.User, image.WorkingDir}; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
