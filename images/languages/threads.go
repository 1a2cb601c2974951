package languages

import (
	"math"
	"strconv"
)

// ThreadEnv returns the variables that size thread pools by the cpus limit. Left alone, each pool starts a thread for
// every core of the host, and threads count against the pids limit.
func ThreadEnv(cpus float64) map[string]string {
	// libuv's threads mostly wait for files, and with fewer than its usual four one blocked read stalls the rest.
	const leastUVThreads = 4
	count := threads(cpus)
	env := map[string]string{"UV_THREADPOOL_SIZE": strconv.Itoa(max(count, leastUVThreads))}
	for _, name := range [...]string{
		"GOMAXPROCS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
		"RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT",
	} {
		env[name] = strconv.Itoa(count)
	}
	return env
}

// MemoryEnv returns the variables that have a runtime collect its garbage before the kernel must kill it.
func MemoryEnv(memory int64) map[string]string {
	return map[string]string{"GOMEMLIMIT": strconv.FormatInt(memory>>20*85/100, 10) + "MiB"}
}

func threads(cpus float64) int { return max(1, int(math.Ceil(cpus))) }
