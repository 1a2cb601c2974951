package rootless

import (
	"strings"
	"testing"

	subid "github.com/moby/sys/user"
)

func TestPickRanges(t *testing.T) {
	for _, c := range []struct {
		name, file, ranges string
		count              int64
	}{
		{"by name", "other:100000:65536\nme:165536:65536\n", " 1 165536 65536", 65536},
		{"by number", "1000:200000:65536", " 1 200000 65536", 65536},
		{"more than enough", "me:100000:1000000\nme:5000000:65536", " 1 100000 65536", 65536},
		{"in pieces", "me:100000:1000\n\nme:300000:65536\r\n", " 1 100000 1000 1001 300000 64536", 65536},
		{"listed twice", "me:100000:40000\n1000:100000:40000", " 1 100000 40000", 40000},
		{"none", "other:100000:65536", "", 0},
	} {
		granted, err := subid.ParseSubID(strings.NewReader(c.file))
		if err != nil {
			t.Fatal(err)
		}
		if ranges, count := pickRanges(granted, "me", 1000); ranges != c.ranges || count != c.count {
			t.Errorf("%s: got %q and %d, want %q and %d", c.name, ranges, count, c.ranges, c.count)
		}
	}
}
