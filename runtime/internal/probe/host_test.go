package probe

import (
	"testing"

	"github.com/hutch/hutch/internal/host"
)

func TestOldKernelsAreNamed(t *testing.T) {
	for release, fit := range map[host.Kernel]struct{ root, user bool }{
		"4.19.0-27-amd64": {}, "5.4.0": {}, "5.10.0-46-amd64": {root: true},
		"5.15.0-119-generic": {true, true}, "6.1.0-18-amd64": {true, true}, "10.0": {true, true},
	} {
		for rootless, want := range map[bool]bool{false: fit.root, true: fit.user} {
			if _, err := kernel(release, rootless); (err == nil) != want {
				t.Errorf("%s, rootless %v: got %v", release, rootless, err)
			}
		}
	}
}
