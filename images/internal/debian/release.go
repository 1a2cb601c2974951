// Package debian makes root file systems from Debian's packages, on any host.
//
// An [Archive] checks the signature on each list of packages, and each package against its list. Which packages a system
// needs is for Debian's own apt to say, which [Apt] unpacks from that archive and runs with no network.
package debian

import (
	"slices"
	"strings"
)

// Release names one release of a distribution.
type Release struct {
	// Origin is the distribution, as its archive says it. It counts in the digest of a stock image's inputs.
	Origin, Codename string
}

// Stock is the release of the stock images.
func Stock() Release { return Release{"Debian", "bookworm"} }

// KnownReleases says which releases keys.asc has the keys of.
const KnownReleases = "Debian 12 or 13"

// parseRelease reads an os-release file. ok is false unless it is of one of the KnownReleases.
func parseRelease(text string) (_ Release, ok bool) {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[name] = strings.Trim(value, `"'`)
	}
	if codename := fields["VERSION_CODENAME"]; fields["ID"] == "debian" && slices.Contains([]string{"bookworm", "trixie"}, codename) {
		return Release{"Debian", codename}, true
	}
	return Release{}, false
}
