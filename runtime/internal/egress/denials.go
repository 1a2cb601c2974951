package egress

import (
	"maps"
	"slices"
	"sync"

	"github.com/hutch/hutch/runtime/job"
)

const (
	// mostDenials bounds what a program that tries name after name costs the host. The rest are counted under otherHosts.
	mostDenials = 256
	otherHosts  = "(other hosts)"
)

type denials struct {
	mu     sync.Mutex
	counts map[string]int
}

// deny records a refusal under the entry that would allow it. The web's ports are left out unless the port is the cause.
func (r *Relay) deny(e endpoint) {
	portIsCause := !r.list.allows(e) && len(r.list.directPorts(e.host)) > 0
	if (e.port == httpPort || e.port == httpsPort) && !portIsCause {
		e.port = anyPort
	}
	r.denied.add(e.String())
}

func (d *denials) add(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.counts == nil {
		d.counts = map[string]int{}
	}
	if d.counts[name] == 0 && len(d.counts) >= mostDenials {
		name = otherHosts
	}
	d.counts[name]++
}

// Take returns the hosts refused since the last Take, sorted by name.
func (r *Relay) Take() []job.Denial {
	r.denied.mu.Lock()
	counts := r.denied.counts
	r.denied.counts = nil
	r.denied.mu.Unlock()

	var taken []job.Denial
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		taken = append(taken, job.Denial{Kind: "host", Name: name, Count: counts[name]})
	}
	return taken
}
