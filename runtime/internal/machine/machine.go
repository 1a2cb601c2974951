// Package machine writes the files from which programs learn how many processors and how much memory they have. It only
// describes: nothing here limits anything.
package machine

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// mostProcessors is the size of the C library's sets of them.
const mostProcessors = 1024

// Machine is what a job is shown.
type Machine struct {
	Processors int
	Memory     int64
}

// For returns the Machine of a job with these limits.
func For(cpus float64, memory int64) Machine {
	return Machine{min(max(int(math.Ceil(cpus)), 1), mostProcessors), memory}
}

// Files returns the content for each path. The list of possible processors stays the host's, since allocators size
// arrays by it and index them by the one that they run on.
func (m Machine) Files() map[string]string {
	online := "0\n"
	if m.Processors > 1 {
		online = fmt.Sprintf("0-%d\n", m.Processors-1)
	}
	return map[string]string{
		"/proc/cpuinfo": m.cpuinfo(), "/proc/stat": m.stat(), "/proc/meminfo": m.meminfo(),
		"/sys/devices/system/cpu/online": online, "/sys/devices/system/cpu/present": online,
	}
}

// hostProcessor is the first entry of the host's list, whose model and features programs may need.
var hostProcessor = sync.OnceValue(func() (lines []string) {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return []string{"processor\t: 0"}
	}
	defer file.Close()
	for scanner := bufio.NewScanner(file); scanner.Scan() && scanner.Text() != ""; {
		lines = append(lines, scanner.Text())
	}
	return lines
})

func (m Machine) cpuinfo() string {
	var text strings.Builder
	for number := range m.Processors {
		for _, line := range hostProcessor() {
			switch name, _, _ := strings.Cut(line, ":"); strings.TrimSpace(name) {
			case "processor", "core id", "apicid", "initial apicid":
				line = fmt.Sprint(name, ": ", number)
			case "siblings", "cpu cores":
				line = fmt.Sprint(name, ": ", m.Processors)
			}
			text.WriteString(line + "\n")
		}
		text.WriteString("\n")
	}
	return text.String()
}

// stat has the true time of the boot, from which ps works out when a process began.
func (m Machine) stat() string {
	var (
		text   strings.Builder
		uptime unix.Timespec
	)
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	const idle = " 0 0 0 1 0 0 0 0 0 0\n"
	text.WriteString("cpu " + idle)
	for number := range m.Processors {
		fmt.Fprint(&text, "cpu", number, idle)
	}
	fmt.Fprintf(&text, "intr 0\nctxt 0\nbtime %d\nprocesses 1\nprocs_running 1\nprocs_blocked 0\nsoftirq 0\n", time.Now().Add(-time.Duration(uptime.Nano())).Unix())
	return text.String()
}

func (m Machine) meminfo() string {
	const inUse = 1 << 20 // Programs count on some being so.
	var text strings.Builder
	for name := range strings.FieldsSeq("MemTotal MemFree MemAvailable Buffers Cached SwapCached Active Inactive SwapTotal SwapFree Dirty Shmem Slab SReclaimable") {
		var size int64
		switch name {
		case "MemTotal":
			size = m.Memory >> 10
		case "MemFree", "MemAvailable":
			size = (m.Memory - inUse) >> 10
		}
		fmt.Fprintf(&text, "%-15s %8d kB\n", name+":", size)
	}
	return text.String()
}
