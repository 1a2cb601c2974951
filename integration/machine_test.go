package integration

import (
	"fmt"
	"runtime"
	"testing"
)

func TestMachineHasFewerProcessorsThanTheHost(t *testing.T) {
	t.Parallel()
	host := runtime.NumCPU()
	if host < 2 {
		unfit(t, "needs two processors")
	}
	const program = `import os, subprocess
print(os.cpu_count(), len(os.sched_getaffinity(0)), flush=True)
subprocess.run("nproc; getconf _NPROCESSORS_ONLN; grep -c ^processor /proc/cpuinfo; free -m | awk '/^Mem/ { print $2 }'", shell=True)`
	own := host / 2
	newHome(t, "python").run(fields{"language": "python", "code": program, "limits": fields{"cpus": own, "memory": "200m", "timeout": patience.Seconds()}}).
		expect(t, want{"stdout": fmt.Sprintf("%d %d\n%[1]d\n%[1]d\n%[1]d\n200\n", own, host)})
}
