package egress

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

const (
	anyPort     = 0
	httpPort    = 80
	httpsPort   = 443
	longestName = 253
)

// endpoint is a host, in the one spelling that canonicalHost gives it, and a port.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string {
	if e.port == anyPort {
		return e.host
	}
	return net.JoinHostPort(e.host, strconv.Itoa(int(e.port)))
}

// rule is one entry of the allow list. Its host may also be "*" or "*.DOMAIN", and its port anyPort.
type rule endpoint

func (r rule) exact() bool { return !strings.HasPrefix(r.host, "*") }

func (r rule) coversPort(port uint16) bool { return r.port == anyPort || r.port == port }

func (r rule) coversHost(host string) bool {
	if suffix, wild := strings.CutPrefix(r.host, "*"); wild {
		return strings.HasSuffix(host, suffix)
	}
	return r.host == host
}

type allowList []rule

func (l allowList) allows(e endpoint) bool {
	return slices.ContainsFunc(l, func(r rule) bool { return r.coversHost(e.host) && r.coversPort(e.port) })
}

// names reports whether e is on the list by itself, and not merely under a wildcard.
func (l allowList) names(e endpoint) bool {
	return slices.ContainsFunc(l, func(r rule) bool { return r.host == e.host && r.coversPort(e.port) })
}

// directPorts returns the ports of host that are open to programs that use no proxy. Each costs a listener, so a rule
// for any port opens only the web's two.
func (l allowList) directPorts(host string) []uint16 {
	var ports []uint16
	for _, r := range l {
		switch {
		case !r.coversHost(host):
		case r.port == anyPort:
			ports = append(ports, httpPort, httpsPort)
		default:
			ports = append(ports, r.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func parseAllowList(entries []string) (allowList, error) {
	list := make(allowList, len(entries))
	for i, entry := range entries {
		var err error
		if list[i], err = parseRule(strings.TrimSpace(entry)); err != nil {
			return nil, job.Invalid("bad_field", "allow_hosts has %q: %v", entry, err)
		}
	}
	return list, nil
}

func parseRule(entry string) (rule, error) {
	if strings.Contains(entry, "/") {
		return rule{}, errors.New(`write one host with no scheme, path or mask, such as "pypi.org" or "10.0.0.5:5432"`)
	}
	host, port, err := splitPort(entry, anyPort)
	if err != nil || host == "*" {
		return rule{host, port}, err
	}
	domain, wild := strings.CutPrefix(host, "*.")
	if host, err = canonicalHost(domain); err != nil {
		return rule{}, err
	}
	if address, err := netip.ParseAddr(host); err == nil && (address.IsUnspecified() || address.IsMulticast()) {
		return rule{}, errors.New(`that is not the address of one host; "*" allows any public address`)
	}
	if !wild {
		return rule{host, port}, nil
	}
	// Otherwise "*.0.1" would match addresses as if they were names.
	if last := host[strings.LastIndexByte(host, '.')+1:]; strings.Contains(host, ":") || strings.Trim(last, "0123456789") == "" {
		return rule{}, errors.New(`a wildcard goes before a domain, as in "*.example.com"; name each address in full`)
	}
	return rule{"*." + host, port}, nil
}

// parseEndpoint reads the HOST[:PORT] that a program inside asked for.
func parseEndpoint(address string, defaultPort uint16) (endpoint, error) {
	host, port, err := splitPort(address, defaultPort)
	if err != nil {
		return endpoint{}, err
	}
	host, err = canonicalHost(host)
	return endpoint{host, port}, err
}

func splitPort(address string, defaultPort uint16) (string, uint16, error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil { // No port, which includes a bare IPv6 address.
		return strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), defaultPort, nil //nolint:nilerr // See above.
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		return "", 0, errors.New("a port is a number from 1 to 65535")
	}
	return host, uint16(port), nil
}

// canonicalHost gives each host one spelling, so that hosts compare as strings and are safe to print.
func canonicalHost(host string) (string, error) {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	name := strings.TrimSuffix(host, ".")
	if len(name) > longestName || slices.Contains(strings.Split(name, "."), "") || strings.ContainsFunc(name, foreignToNames) {
		return "", errors.New("write HOST, HOST:PORT, *.DOMAIN or *, one to an entry, with an international name in its xn-- form")
	}
	return strings.ToLower(name), nil
}

func foreignToNames(c rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.", c)
}
