package xattr

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestShortAndLongAttributesAreReadWhole(t *testing.T) {
	dir := t.TempDir()
	wanted := map[string]string{"user.empty": "", "user.\xff": "a\x00b", "user." + strings.Repeat("n", 250): strings.Repeat("v", 1000)}
	for name, value := range wanted {
		if err := unix.Setxattr(dir, name, []byte(value), 0); err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	names, err := Names(fd)
	got := map[string]string{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "security.") }) {
		value, failure := Value(fd, name)
		got[name], err = string(value), errors.Join(err, failure)
	}
	if err != nil || !maps.Equal(got, wanted) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Value(fd, "user.absent"); !errors.Is(err, unix.ENODATA) {
		t.Errorf("an absent attribute gives %v", err)
	}
}
