package policy

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
)

// Narrow returns entries that reach as much of wanted as those in allowed do, and nothing else. Where an address is
// public, "*" reaches it.
func Narrow(allowed []string, wanted string, public func(netip.Addr) bool) (entries []string) {
	host, port := splitRule(wanted)
	address, _ := netip.ParseAddr(host)
	for _, rule := range allowed {
		ruleHost, rulePort := splitRule(rule)
		if ruleHost == "*" && address.IsValid() && public(address) {
			rule = joinRule(host, rulePort)
		}
		if entry := joinRule(host, cmp.Or(port, rulePort)); covers(rule, entry) && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func joinRule(host, port string) string {
	if port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}
