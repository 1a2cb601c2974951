package egress

import "net/netip"

// IsPublic reports whether the entry "*" reaches an address.
func IsPublic(address netip.Addr) bool {
	own, err := interfaceAddresses()
	return err == nil && public(address.Unmap(), own)
}

// CheckList refuses an allow list that no sandbox could be given.
func CheckList(entries []string) error {
	_, err := parseAllowList(entries)
	return err
}
