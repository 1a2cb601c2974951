package integration

import (
	"archive/tar"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

// Each input here has no end, or is far past its limit. hutch answers without ever holding much more than the limit.
func TestFaultOfInputPastALimit(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	empty := newEmptyHome(t)
	terabyte := empty.write("terabyte.tar", string(testbed.Tar(tar.Header{Name: "huge", Typeflag: tar.TypeReg, Size: 1 << 40})))
	for name, c := range map[string]struct {
		home   *home
		args   []string
		says   string
		memory int64
	}{
		"a Job":           {h, []string{"run", "--job", "-"}, "HUTCH_MAX_JOB_SIZE", 700 << 20},
		"a profile":       {h, []string{"exec", "--seccomp", "/dev/stdin", "true"}, "profile", 100 << 20},
		"a policy":        {h, []string{"exec", "--policy", "/dev/stdin", "true"}, "policy", 100 << 20},
		"a recipe":        {empty, []string{"image", "build", "app", "--file", "/dev/stdin"}, "1 MiB", 100 << 20},
		"an image's size": {empty, []string{"image", "import", "-q", "app", terabyte}, "HUTCH_MAX_IMAGE_SIZE", 100 << 20},
		"one file":        {h, []string{"exec", "--json", "truncate", "-s", "500G", "f"}, "max_file_size", 100 << 20},
		"all files":       {h, []string{"exec", "--json", "--no-store", "--max-total-size", "1m", "--", "sh", "-c", "truncate -s 1G $(seq 500)"}, "max_total_size", 100 << 20},
		"entries":         {h, []string{"exec", "--json", "--", "sh", "-c", "seq 30000 | xargs touch"}, `"files_omitted":20000`, 100 << 20},
		"inline content":  {h, []string{"exec", "--json", "--no-store", "truncate", "-s", "900M", "f"}, "max_inline", 100 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			p := c.home.in(t).spawn(c.args...)
			zeros, err := os.Open("/dev/zero")
			check(t, err)
			defer zeros.Close()
			go func() { _, _ = io.Copy(p.stdin, zeros) }()
			peak, out := p.waitWatchingMemory()
			if !strings.Contains(out.stdout+out.stderr, c.says) || peak > c.memory {
				t.Errorf("hutch held %d MiB, and said %.600s%.600s", peak>>20, out.stdout, out.stderr)
			}
		})
	}
}
