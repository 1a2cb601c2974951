package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// dialTimeout is for each address of a host, so that one that is silent leaves time for the next.
const dialTimeout = 10 * time.Second

var errRefused = errors.New("hutch refused the connection")

// outside is the host's network.
type outside struct {
	resolve      func(ctx context.Context, name string) ([]netip.Addr, error)
	dial         func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	dialProxy    func(ctx context.Context, address string) (net.Conn, error)
	ownAddresses func() ([]netip.Addr, error)
}

func hostNetwork() outside {
	return outside{
		resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", to.String())
		},
		dialProxy: func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		},
		ownAddresses: interfaceAddresses,
	}
}

// connect is the way out for all but plain HTTP to an upstream proxy. It dials the very addresses that were checked, so a name whose answer changes gains nothing.
func (r *Relay) connect(ctx context.Context, to endpoint) (net.Conn, error) {
	return r.counted(ctx, func(ctx context.Context) (net.Conn, error) { return r.open(ctx, to) })
}

// counted bounds the number of dials, each of which may outlast its request but not the Relay.
func (r *Relay) counted(ctx context.Context, dial func(context.Context) (net.Conn, error)) (net.Conn, error) {
	select {
	case r.dials <- struct{}{}:
		defer func() { <-r.dials }()
	default:
		r.denied.add(tooManyName)
		return nil, fmt.Errorf("%w: %d are being made, and $%s allows no more", errRefused, cap(r.dials), connectionsVariable)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	return dial(ctx)
}

func (r *Relay) open(ctx context.Context, to endpoint) (net.Conn, error) {
	if proxy := r.proxyFor("https", to); proxy != nil {
		if err := r.checkForProxy(ctx, to); err != nil {
			return nil, err
		}
		return r.connectThrough(ctx, proxy, to)
	}
	addresses, err := r.permittedAddresses(ctx, to)
	if err != nil {
		return nil, err
	}
	for _, address := range addresses {
		var conn net.Conn
		if conn, err = r.outside.dial(ctx, netip.AddrPortFrom(address, to.port)); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("hutch could not reach %s: %w", to, err)
}

func (r *Relay) permittedAddresses(ctx context.Context, to endpoint) ([]netip.Addr, error) {
	if err := r.checkList(to); err != nil {
		return nil, err
	}
	addresses, err := r.addressesOf(ctx, to.host)
	if err != nil {
		return nil, err
	}
	return r.permitted(to, addresses)
}

// checkList comes before the resolver: a look-up would itself carry data out.
func (r *Relay) checkList(to endpoint) error {
	if !r.list.allows(to) {
		r.deny(to)
		return fmt.Errorf("%w: %s is not in allow_hosts", errRefused, to)
	}
	return nil
}

// permitted returns those of a host's addresses that may be dialled, and an error if there is none.
func (r *Relay) permitted(to endpoint, addresses []netip.Addr) ([]netip.Addr, error) {
	own, err := r.outside.ownAddresses()
	if err != nil {
		return nil, fmt.Errorf("hutch could not list the host's own addresses: %w", err)
	}
	permitted := slices.DeleteFunc(slices.Clone(addresses), func(address netip.Addr) bool {
		return !public(address, own) && !r.list.names(endpoint{address.String(), to.port})
	})
	if len(permitted) > 0 {
		return permitted, nil
	}
	r.deny(to)
	// Whoever listed this name needs to know what else to list. Under a wildcard that would map the host's network.
	if r.list.names(to) {
		r.deny(endpoint{addresses[0].String(), to.port})
	}
	return nil, fmt.Errorf("%w: %s has no public address, so allow_hosts must name the address itself", errRefused, to)
}

// addressesOf returns at least one address, or an error.
func (r *Relay) addressesOf(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	found, err := r.outside.resolve(ctx, host)
	if err != nil || len(found) == 0 {
		// The resolver's own error holds the address of the host's name server, and this one is shown inside.
		return nil, fmt.Errorf("hutch found no address for %s", host)
	}
	addresses := make([]netip.Addr, len(found))
	for i, address := range found {
		addresses[i] = address.Unmap().WithZone("")
	}
	return addresses, nil
}
