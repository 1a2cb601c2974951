package grants

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// Narrow returns the wanted hosts, on the ports that are allowed. It refuses one that is not allowed at all.
func Narrow(allowed, wanted []string) (hosts []string, err error) {
	if err := sandbox.CheckHosts(wanted); err != nil {
		return nil, err
	}
	for _, host := range wanted {
		entries := sandbox.NarrowHosts(allowed, host)
		if len(entries) == 0 {
			return nil, refuse("the host %.200q is not among those allowed (%.500s): the operator grants hosts with --allow-host", host, cmp.Or(strings.Join(allowed, ", "), "none"))
		}
		hosts = append(hosts, entries...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

// Covers reports whether allowed reaches all that wanted does.
func Covers(allowed, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(host string) bool {
		whole := sandbox.NarrowHosts([]string{host}, host) // That is the entry in its one spelling.
		return len(whole) == 0 || !slices.Contains(sandbox.NarrowHosts(allowed, host), whole[0])
	})
}

// checkOutOfReach needs to look at addresses only: no name or wildcard leads to one of the host's own.
func checkOutOfReach(hosts []string, server netip.AddrPort) error {
	if !server.IsValid() {
		return nil
	}
	for _, entry := range hosts {
		name, port, err := net.SplitHostPort(strings.TrimSpace(entry))
		if err != nil {
			name = strings.Trim(entry, "[] ")
		}
		address, err := netip.ParseAddr(strings.TrimSuffix(name, "."))
		if number, _ := strconv.Atoi(port); err != nil || port != "" && number != int(server.Port()) {
			continue
		}
		if address = address.Unmap(); address == server.Addr() || server.Addr().IsUnspecified() && isOwn(address) {
			return job.Invalid("bad_usage", "--allow-host %s would let sandboxes reach this server: name the port that they need, as in %s", entry, net.JoinHostPort(name, "8000"))
		}
	}
	return nil
}

func isOwn(address netip.Addr) bool {
	networks, err := net.InterfaceAddrs()
	return err != nil || address.IsLoopback() || slices.ContainsFunc(networks, func(network net.Addr) bool {
		prefix, _ := netip.ParsePrefix(network.String())
		return prefix.Addr().Unmap() == address
	})
}
