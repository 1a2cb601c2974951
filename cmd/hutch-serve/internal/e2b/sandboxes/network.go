package sandboxes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/runtime/job"
)

const allTraffic = "0.0.0.0/0"

// Egress is E2B's description of where a sandbox may connect.
type Egress struct {
	AllowOut []string          `json:"allowOut,omitzero"`
	DenyOut  []string          `json:"denyOut,omitzero"`
	Rules    map[string][]Rule `json:"rules,omitzero"`
	// These two are known only to be refused by name.
	EgressProxy any `json:"egressProxy,omitempty"`
	DNSServers  any `json:"dnsServers,omitempty"`
}

// Rule sets headers in the requests to a host.
type Rule struct {
	Transform struct {
		Headers map[string]string `json:"headers,omitzero"`
	} `json:"transform,omitzero"`
}

// Network adds how its ports are reached.
type Network struct {
	Egress
	AllowPublicTraffic *bool  `json:"allowPublicTraffic,omitempty"`
	MaskRequestHost    string `json:"maskRequestHost,omitempty"`
	HTTPSPorts         []int  `json:"httpsPorts,omitzero"`
}

// withoutValues keeps those of headers off the disk.
func (n Network) withoutValues() Network {
	n.Rules = maps.Clone(n.Rules)
	for host, rules := range n.Rules {
		n.Rules[host] = slices.Clone(rules)
		for i, rule := range rules {
			headers := maps.Clone(rule.Transform.Headers)
			for name := range headers {
				headers[name] = "(secret)"
			}
			n.Rules[host][i].Transform.Headers = headers
		}
	}
	return n
}

// hosts narrows the operator's list. As in E2B, what allowOut names is allowed whatever is denied.
func (e Egress) hosts(granted []string, internet *bool) ([]string, error) {
	switch {
	case e.EgressProxy != nil:
		return nil, fault.Invalid("network.egressProxy: hutch gives a sandbox no proxy of its own: leave it out")
	case e.DNSServers != nil:
		return nil, fault.Invalid("network.dnsServers: hutch resolves names on the host: leave it out")
	case slices.Contains(e.AllowOut, allTraffic):
		return granted, nil
	case len(e.AllowOut) > 0:
		wanted := slices.Clone(e.AllowOut)
		for i, entry := range wanted {
			if prefix, err := netip.ParsePrefix(entry); err == nil && !prefix.IsSingleIP() {
				return nil, fault.Invalid("network.allowOut has the range %s, and hutch allows single hosts only: name each", entry)
			} else if err == nil {
				wanted[i] = prefix.Addr().String()
			}
		}
		return grants.Narrow(granted, wanted)
	case internet != nil && !*internet, slices.Contains(e.DenyOut, allTraffic):
		return nil, nil
	case len(e.DenyOut) > 0 && len(granted) > 0:
		return nil, fault.Invalid("network.denyOut: hutch cannot deny some hosts and allow the rest: name those to allow in allowOut")
	}
	return granted, nil
}

// secrets has one for each header of each host, which must be allowed already.
func (e Egress) secrets(allowed []string) (secrets []job.Secret, err error) {
	for _, host := range slices.Sorted(maps.Keys(e.Rules)) {
		headers := map[string]string{}
		for _, rule := range e.Rules[host] {
			for name, value := range rule.Transform.Headers {
				headers[strings.ToLower(name)] = value
			}
		}
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			hosts, err := grants.Narrow(allowed, []string{host})
			if err != nil {
				return nil, fmt.Errorf("network.rules: %w", err)
			} else if strings.Contains(headers[name], "${e2b.") {
				return nil, fault.Invalid("network.rules: the header %.80q names a stored secret or an iam token, which hutch lacks: give the value itself", name)
			}
			id := sha256.Sum256([]byte(host + " " + name))
			secrets = append(secrets, job.Secret{Name: fmt.Sprintf("E2B_RULE_%X", id[:8]), Value: headers[name], Hosts: hosts, Header: name})
		}
	}
	return secrets, nil
}

// UpdateNetwork can set headers and change their values. A session's hosts are fixed.
func (r *Registry) UpdateNetwork(ctx context.Context, box *Sandbox, egress Egress, internet *bool) error {
	return r.change(ctx, box, func(ctx context.Context) error {
		hosts, err := egress.hosts(r.config.Grants.Hosts, internet)
		if err != nil {
			return err
		} else if !grants.Covers(hosts, box.AllowHosts) || !grants.Covers(box.AllowHosts, hosts) {
			return fault.Invalid("updateNetwork: a sandbox's hosts are fixed when it is created: repeat its allowOut and denyOut, or create another")
		}
		secrets, err := egress.secrets(hosts)
		if err != nil {
			return err
		}
		for _, old := range box.Secrets {
			if !slices.ContainsFunc(secrets, func(s job.Secret) bool { return s.Name == old.Name }) {
				return fault.Invalid("updateNetwork: the rule for the header %.80q cannot be removed: give it another value", old.Header)
			}
		}
		settings := box.Settings
		settings.Network.Egress, settings.Internet = egress, internet
		encoded, err := settings.encode()
		for i := 0; i < len(secrets) && err == nil; i++ {
			err = box.Session.SetSecret(ctx, secrets[i])
		}
		if err != nil {
			return err
		}
		return box.Session.SetLabels(ctx, map[string]string{settingsLabel: encoded})
	})
}
