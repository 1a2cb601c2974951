package egress

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// internalRanges are those that netip calls global and not private, but that lead to no public host.
var internalRanges = sync.OnceValue(func() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // Carrier NAT, VPNs and some clouds' own services.
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's service for its virtual machines.
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 wrap an IPv4 address of any kind.
		netip.MustParsePrefix("2002::/16"),
	}
})

// public reports whether address is on the internet and is none of the host's own.
func public(address netip.Addr, own []netip.Addr) bool {
	if slices.Contains(own, address) {
		return false
	}
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64 leads to the IPv4 address at its end.
		return public(netip.AddrFrom4([4]byte(address.AsSlice()[12:])), own)
	}
	if address.Is6() && !netip.MustParsePrefix("2000::/3").Contains(address) {
		return false
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(internalRanges(), func(p netip.Prefix) bool { return p.Contains(address) })
}

// interfaceAddresses is asked for each connection, since a host gains addresses while a session lives.
func interfaceAddresses() ([]netip.Addr, error) {
	networks, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var own []netip.Addr
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, nil
}
