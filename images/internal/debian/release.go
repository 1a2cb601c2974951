// Package debian makes root file systems from the packages of the host's own distribution, Debian or Ubuntu.
package debian

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
)

// ErrOtherHost is the error of a host that has no Debian packages.
var ErrOtherHost = errors.New("this host is not Debian or Ubuntu")

// Release names one release of a distribution.
type Release struct {
	// Origin is "Debian" or "Ubuntu", as their archives say it.
	Origin, Codename string
}

func (r Release) String() string { return r.Origin + " " + r.Codename }

// HostRelease returns the release that the host's packages come from.
func HostRelease() (Release, error) {
	text, err := os.ReadFile("/etc/os-release")
	if err != nil {
		return Release{}, ErrOtherHost
	}
	release, ok := ParseRelease(string(text))
	if !ok {
		return release, ErrOtherHost
	}
	return release, nil
}

// ParseRelease reads an os-release file. A derived distribution counts as the one that it is built on.
func ParseRelease(text string) (_ Release, ok bool) {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[name] = strings.Trim(value, `"'`)
	}
	switch family := strings.Fields(fields["ID"] + " " + fields["ID_LIKE"]); {
	case slices.Contains(family, "ubuntu"):
		return Release{"Ubuntu", cmp.Or(fields["UBUNTU_CODENAME"], fields["VERSION_CODENAME"])}, true
	case slices.Contains(family, "debian"):
		return Release{"Debian", cmp.Or(fields["DEBIAN_CODENAME"], fields["VERSION_CODENAME"], "sid")}, true
	}
	return Release{}, false
}

// hasSuite reports whether an apt suite may be this release, or its updates.
func (r Release) hasSuite(suite string) bool {
	suite = strings.TrimSuffix(strings.TrimSuffix(suite, "-updates"), "-security")
	return slices.Contains([]string{r.Codename, "oldoldstable", "oldstable", "stable", "testing", "unstable", "sid"}, suite)
}
