package process

import (
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/internal/procfs"
)

// InnerPID returns the first process's id as the sandbox numbers it, or 0 if it has gone already.
func (p *Process) InnerPID() int {
	line := procfs.StatusField(p.PID, "NSpid")
	pid, _ := strconv.Atoi(line[strings.LastIndexByte(line, '\t')+1:])
	return pid
}
