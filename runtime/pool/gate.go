package pool

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/hutch/hutch/runtime/internal/cgroup"
)

const (
	// reserve is the memory left to hutch itself and to the templates.
	reserve = 128 << 20
	// budgetAge is how long a reading of the available memory is used.
	budgetAge = time.Second
)

// A gate lets jobs in, in the order they came, while there is a worker for each and memory for all their limits. A job
// that is alone always gets in.
type gate struct {
	workers   int
	available func() int64
	// turn is held by the first in line.
	turn chan struct{}
	left chan struct{}

	mutex            sync.Mutex
	running          int
	promised, budget int64
	measured         time.Time
}

func newGate(workers int, available func() int64) *gate {
	return &gate{workers: workers, available: available, turn: make(chan struct{}, 1), left: make(chan struct{}, 1)}
}

func availableMemory() int64 {
	host, err := cgroup.Find()
	if err != nil {
		return math.MaxInt64 // The job will fail, with the reason.
	}
	return host.AvailableMemory()
}

func (g *gate) enter(ctx context.Context, memory int64) (leave func(), err error) {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for !g.admit(memory) {
		select {
		case <-g.left:
		case <-time.After(budgetAge):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() { g.leave(memory) }, nil
}

func (g *gate) admit(memory int64) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.running == g.workers {
		return false
	}
	// What running jobs use already is counted twice, which errs on the side of waiting.
	if time.Since(g.measured) > budgetAge {
		g.budget, g.measured = g.available()-reserve, time.Now()
	}
	if g.running > 0 && memory > g.budget-g.promised {
		return false
	}
	g.running++
	g.promised += memory
	return true
}

func (g *gate) leave(memory int64) {
	g.mutex.Lock()
	g.running--
	g.promised -= memory
	g.mutex.Unlock()
	select {
	case g.left <- struct{}{}:
	default:
	}
}
