package instance

import "time"

// Usage returns the processor time so far, and the memory now, of all that runs under the shared limits.
func (p *Processes) Usage() (cpu time.Duration, memory int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.shared == nil {
		return 0, 0
	}
	held := p.shared.Memory()
	return p.shared.Usage().CPU, held.Anonymous + held.Shared
}
