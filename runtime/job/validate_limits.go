package job

import (
	"cmp"
	"time"
)

const (
	// mostPids is the kernel's PID_MAX_LIMIT, above which it refuses a value for pids.max.
	mostPids = 1 << 22
	// mostCPUs keeps the quota well inside what the kernel takes.
	mostCPUs = 1 << 16
)

func (l Limits) validate() error {
	switch {
	case l.Pids > mostPids:
		return badField("limits.pids", "%d is more than Linux can run: the most is %d", l.Pids, mostPids)
	case l.CPUs > mostCPUs:
		return badField("limits.cpus", "%v is more than Linux can give: the most is %d", l.CPUs, mostCPUs)
	}
	return cmp.Or(
		atLeast("limits.timeout", l.Timeout, Duration(time.Millisecond)),
		atLeast("limits.cpu_time", l.CPUTime, Duration(time.Millisecond)),
		atLeast("limits.setup_timeout", l.SetupTimeout, Duration(time.Millisecond)),
		atLeast("limits.total_timeout", l.TotalTimeout, Duration(time.Millisecond)),
		atLeast("limits.memory", l.Memory, 8*mebibyte),
		atLeast("limits.cpus", l.CPUs, 0.01),
		atLeast("limits.pids", l.Pids, 1),
		atLeast("limits.disk", l.Disk, mebibyte),
		atLeast("limits.stack", l.Stack, mebibyte),
		atLeast("limits.output", l.Output, 1),
	)
}

// atLeast lets zero pass, which stands for the default. NaN does not pass.
func atLeast[T cmp.Ordered](field string, value, least T) error {
	var zero T
	if value == zero || value >= least {
		return nil
	}
	return Invalid("limit_too_small", "%s: %v is too small to start under: the least is %v", field, value, least)
}
