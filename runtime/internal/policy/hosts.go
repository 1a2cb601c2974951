package policy

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

func (p *Policy) checkHosts(wanted []string) error {
	if p.Hosts == nil {
		return nil
	}
	for _, host := range wanted {
		if !Covers(p.Hosts, host) {
			return notAllowed("host", host, p.Hosts)
		}
	}
	return nil
}

// Covers reports whether one entry of an allow list reaches everything that the entry wanted would.
func Covers(list []string, wanted string) bool {
	return slices.ContainsFunc(list, func(allowed string) bool { return covers(allowed, wanted) })
}

// covers reports whether everything that the rule wanted would reach is reached by the rule allowed.
func covers(allowed, wanted string) bool {
	allowedHost, allowedPort := splitRule(allowed)
	wantedHost, wantedPort := splitRule(wanted)
	if allowedPort != "" && allowedPort != wantedPort {
		return false
	}
	if allowedHost == wantedHost {
		return true
	}
	// Naming an address opens it even when it is private, which no wildcard does.
	if _, err := netip.ParseAddr(wantedHost); err == nil || wantedHost == "localhost" {
		return false
	}
	suffix, isWildcard := strings.CutPrefix(allowedHost, "*")
	return isWildcard && (suffix == "" || strings.HasPrefix(suffix, ".")) && strings.HasSuffix(wantedHost, suffix)
}

func splitRule(rule string) (host, port string) {
	rule = strings.ToLower(strings.TrimSpace(rule))
	host, port, err := net.SplitHostPort(rule)
	if err != nil {
		host = strings.Trim(rule, "[]")
	}
	return strings.TrimSuffix(host, "."), port
}
