package egress

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// listenersPerSlot ties the descriptors that stand-ins hold to the limit on connections.
const listenersPerSlot = 4

// listenFunc makes a TCP listener inside the sandbox.
type listenFunc = func(address string) (net.Listener, error)

// planStandIns gives each exactly named host the address at which programs that use no proxy will find it.
func (r *Relay) planStandIns() {
	r.standIns, r.last = map[string]netip.Addr{}, netip.MustParseAddrPort(proxyAddress).Addr()
	var hosts strings.Builder
	for _, rule := range r.list {
		if !rule.exact() || r.standIns[rule.host].IsValid() {
			continue
		}
		address, err := netip.ParseAddr(rule.host)
		switch {
		case err == nil:
		case rule.host == "localhost":
			address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		default:
			r.last = r.last.Next()
			address = r.last
			fmt.Fprintf(&hosts, "%s %s\n", address, rule.host)
		}
		r.standIns[rule.host] = address
	}
	r.hosts = hosts.String()
}

// Serve opens the proxy and the stand-ins with listen, and returns at once.
func (r *Relay) Serve(listen listenFunc) error {
	proxy, err := listen(proxyAddress)
	if err != nil {
		return fmt.Errorf("open the proxy for allow_hosts: %w", err)
	}
	r.own(proxy)
	go r.serveProxy(proxy)

	// localhost shares its address with 127.0.0.1, and comes to the same thing when the list has both.
	taken := map[netip.AddrPort]bool{}
	for _, rule := range r.list {
		if !rule.exact() {
			continue
		}
		for _, port := range r.list.directPorts(rule.host) {
			at, to := netip.AddrPortFrom(r.standIns[rule.host], port), endpoint{rule.host, port}
			if literal := (endpoint{at.Addr().String(), port}); rule.host == "localhost" && r.list.names(literal) {
				to = literal
			}
			if taken[at] {
				continue
			}
			taken[at] = true
			if err := r.openStandIn(listen, at, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// openStandIn relays whatever connects to at, in any protocol.
func (r *Relay) openStandIn(listen listenFunc, at netip.AddrPort, to endpoint) error {
	if most := listenersPerSlot * cap(r.slots); r.listeners.Add(1) > int64(most) {
		return job.Invalid("bad_field", "allow_hosts names more than %d hosts and ports: use a wildcard, or raise $%s", most, connectionsVariable)
	}
	listener, err := listen(at.String())
	if err != nil {
		return fmt.Errorf("open a relay to %s for allow_hosts: %w", to, err)
	}
	r.own(listener)
	go func() {
		for bounded := (boundedListener{Listener: listener, relay: r}); ; {
			inside, err := bounded.Accept()
			if err != nil {
				return
			}
			go r.relayDirect(inside, to)
		}
	}()
	return nil
}

func (r *Relay) relayDirect(inside net.Conn, to endpoint) {
	defer inside.Close()
	if to.port == httpPort && r.proxyFor("http", to) != nil {
		r.serveHost(inside, "http", to, r.open)
	} else if upstream, err := r.connect(r.ctx, to); err == nil {
		r.carry(inside, upstream, to, nil)
	}
}
