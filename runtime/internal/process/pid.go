package process

import (
	"os"
	"strconv"
	"strings"
)

// InnerPID returns the first process's id as the sandbox numbers it, or 0 if it has gone already.
func (p *Process) InnerPID() int {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/status")
	_, after, _ := strings.Cut(string(status), "\nNSpid:")
	line, _, _ := strings.Cut(after, "\n")
	pid, _ := strconv.Atoi(line[strings.LastIndexByte(line, '\t')+1:])
	return pid
}
