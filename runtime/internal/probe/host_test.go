package probe

import "testing"

func TestOldKernelsAreNamed(t *testing.T) {
	for release, fit := range map[string]bool{
		"4.19.0-27-amd64": false, "5.4.0": false, "5.15.0-119-generic": false, "5.19.0": true, "6.1.0-18-amd64": true, "10.0": true,
	} {
		if _, err := kernel(release); (err == nil) != fit {
			t.Errorf("%s: got %v", release, err)
		}
	}
}
