package process

import (
	"sync"
	"time"
)

// Downtime counts how long a sandbox has been frozen. No process's clock runs meanwhile. The zero value is ready to use.
type Downtime struct {
	mutex sync.Mutex
	total time.Duration
	since time.Time
	// over is nil while the sandbox runs.
	over chan struct{}
}

// Begin must alternate with End.
func (d *Downtime) Begin() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.since, d.over = time.Now(), make(chan struct{})
}

// End lets the clocks go on.
func (d *Downtime) End() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	close(d.over)
	d.total, d.over = d.total+time.Since(d.since), nil
}

// Now returns the sandbox's own time and, while that stands still, a channel that is closed when it goes on.
func (d *Downtime) Now() (time.Time, <-chan struct{}) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.over != nil {
		return d.since.Add(-d.total), d.over
	}
	return time.Now().Add(-d.total), nil
}
