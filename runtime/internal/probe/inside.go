package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/reexec"
)

// The jobs' program is this static binary, so that a host can be examined before it has any image.
const (
	ownBinary     = "/proc/self/exe"
	binaryInside  = "/tmp/probe"
	trialMode     = "probe"
	trialArgument = reexec.Prefix + trialMode
)

func init() {
	reexec.Register(trialMode, func() int {
		args := append(os.Args[2:], "", "")
		if err := trial(os.Stdout, args[0], args[1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	})
}

// view is what a job sees of its isolation.
type view struct {
	Privileged, SeesHostFile bool
	// RootOutside is the id that the sandbox's root has outside.
	RootOutside int
	Processes   int
}

// trial pushes against one limit. None but spin goes on past a bound of its own, in case the limit does not hold.
func trial(out io.Writer, name, argument string) (err error) {
	bound, _ := strconv.Atoi(argument)
	switch name {
	case "look":
		return json.NewEncoder(out).Encode(look(argument))
	case "dial":
		return dial(out, argument)
	case "unshare":
		return unix.Unshare(unix.CLONE_NEWUSER)
	case "allocate":
		_, err = unix.Mmap(-1, 0, bound, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	case "spin":
		for began := time.Now(); time.Since(began) < time.Minute; { //nolint:revive // Using the CPU is its purpose.
		}
	case "fork":
		_, err = fmt.Fprintln(out, fork(bound))
	case "fill":
		if err = fill(bound); errors.Is(err, unix.ENOSPC) {
			_, err = fmt.Fprintln(out, "full")
		}
	default:
		err = fmt.Errorf("no trial is named %q", name)
	}
	return err
}

func look(hostFile string) (v view) {
	status, _ := os.ReadFile("/proc/self/status")
	for _, line := range []string{"CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"} {
		v.Privileged = v.Privileged || !strings.Contains(string(status), "\n"+line+"\n")
	}
	idMap, _ := os.ReadFile("/proc/self/uid_map")
	_, _ = fmt.Sscan(string(idMap), new(int), &v.RootOutside)
	_, err := os.Stat(hostFile)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	v.SeesHostFile, v.Processes = err == nil && hostFile != binaryInside, len(processes)
	return v
}

func dial(out io.Writer, address string) error {
	outcome := "reached"
	if _, err := net.Dial("tcp", address); err != nil { //nolint:noctx // The job's timeout bounds it.
		outcome = "unreachable"
	}
	table, err := os.ReadFile("/proc/net/dev")
	if err != nil {
		return err
	}
	// A kernel with tunnel modules gives every namespace a device for each, which is down and has no route.
	routes, _ := os.ReadFile("/proc/net/route")
	var interfaces []string
	for line := range strings.Lines(string(table)) {
		if name, _, found := strings.Cut(strings.TrimSpace(line), ":"); found && (name == "lo" || strings.Contains(string(routes), "\n"+name+"\t")) {
			interfaces = append(interfaces, name)
		}
	}
	_, err = fmt.Fprintln(out, outcome, interfaces)
	return err
}

// fork counts the children that it can make. Each exits at once, and keeps its pid until it is reaped.
func fork(bound int) (made int) {
	for ; made < bound; made++ {
		pid, _, errno := unix.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
		if errno != 0 {
			break
		}
		if pid == 0 {
			_, _ = unix.RawSyscallNoError(unix.SYS_EXIT_GROUP, 0, 0, 0)
		}
	}
	for range made {
		_, _ = unix.Wait4(-1, nil, 0, nil)
	}
	return made
}

func fill(bound int) error {
	file, err := os.Create("/tmp/filler")
	block := make([]byte, 1<<20)
	for written := 0; written < bound && err == nil; written += len(block) {
		_, err = file.Write(block)
	}
	return err
}
