package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

func init() { register(benchmark{name: "system-calls", rounds: 21, prepare: systemCalls}) }

// cheapCalls times itself, so that starting a sandbox is no part of the figure. The kernel skips the filter for a call
// that is always allowed; ioctl has rules on its arguments under "default", and runs it.
const cheapCalls = `
import fcntl, os, termios, time
zero, null = os.open("/dev/zero", os.O_RDONLY), os.open("/dev/null", os.O_WRONLY)
began = time.perf_counter_ns()
for _ in range(200_000):
    os.getppid()
    os.write(null, os.read(zero, 1))
    os.lseek(zero, 0, 0)
    os.getuid()
    os.umask(0o22)
    fcntl.fcntl(zero, fcntl.F_GETFD)
    fcntl.ioctl(zero, termios.FIOCLEX)
print(time.perf_counter_ns() - began)
`

func systemCalls(l *lab) ([]side, error) {
	p, err := l.peers("python")
	if err != nil {
		return nil, err
	}
	loop := []string{"python3", "-c", cheapCalls}
	inHutch := append([]string{"exec", "--image", "python", "--"}, loop...)
	return []side{
		{name: "hutch, default", run: func() (sample, error) { return selfTimed(l.hutch(inHutch...)) }},
		{name: "runc, Docker's profile", atMost: 1.05, run: func() (sample, error) { return selfTimed(p.runc(loop...)) }},
		{name: "no sandbox", run: func() (sample, error) { return selfTimed(p.noSandbox(loop...)) }},
	}, nil
}

// selfTimed runs a program that prints how many nanoseconds its work took.
func selfTimed(cmd *exec.Cmd) (sample, error) {
	var printed strings.Builder
	cmd.Stdout = &printed
	if _, err := measure(cmd); err != nil {
		return sample{}, err
	}
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(printed.String()), 10, 64)
	if err != nil {
		return sample{}, fmt.Errorf("read the program's own timing: %w", err)
	}
	return sample{wall: time.Duration(nanoseconds)}, nil
}
