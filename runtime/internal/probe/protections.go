package probe

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
)

const (
	largeDisk = "large disk"
	// room is what a job may write, beside its program.
	room job.Size = 8 << 20
)

func protections() []examination {
	return []examination{
		{"layers", (*prober).layers, Failed},
		{"network", (*prober).network, Failed},
		{"seccomp", (*prober).seccomp, Failed},
		{"memory", (*prober).memory, Failed},
		{"swap", (*prober).swap, Failed},
		{"cpus", (*prober).cpus, Failed},
		{"pids", (*prober).pids, Failed},
		{"timeout", (*prober).timeout, Failed},
		{"disk", func(p *prober) (string, error) { return p.disk(4, "in memory") }, Failed},
		{largeDisk, func(p *prober) (string, error) { return p.disk(1, "on a loop device, as sessions have") }, Warning},
	}
}

func (p *prober) isolation() (string, error) {
	hostFile, err := os.Executable()
	if err != nil {
		return "", err
	}
	r, err := p.run(job.Limits{}, "look", hostFile)
	if err != nil {
		return "", err
	}
	var v view
	switch {
	case json.Unmarshal([]byte(r.Stdout), &v) != nil:
		return "", fmt.Errorf("the first job did not run (%s: %.300q): check that hutch is linked statically", r.Message, r.Stderr)
	case v.Privileged || v.RootOutside != host.SandboxIDBase():
		return "", notHeld("a job had privileges", r)
	case v.SeesHostFile || v.Processes != 2:
		return "", notHeld("a job saw the host's files or processes", r)
	}
	return "a job had no privileges, and saw none of the host's files or processes", nil
}

func (p *prober) network() (string, error) {
	// Where loopback is down there is nothing to reach, and the job's list of interfaces is the whole proof.
	address := "127.0.0.1:1"
	if listener, err := new(net.ListenConfig).Listen(p.ctx, "tcp", "127.0.0.1:0"); err == nil {
		defer listener.Close()
		address = listener.Addr().String()
	}
	r, err := p.run(job.Limits{}, "dial", address)
	if err == nil && r.Stdout != "unreachable [lo]\n" {
		err = notHeld("a job reached the host's network", r)
	}
	return "a job had only its own loopback, and could not reach the host's", err
}

func (p *prober) seccomp() (string, error) {
	r, err := p.run(job.Limits{}, "unshare")
	if err == nil && (r.Status != job.Failed || !slices.ContainsFunc(r.Denied, func(d job.Denial) bool { return d.Name == "unshare" })) {
		err = notHeld("a job's call of unshare was not denied", r)
	}
	return "a job's call of unshare was denied and reported", err
}

func (p *prober) memory() (string, error) {
	// With any less, the job's program would not fit a scratch in memory.
	limit := 2 * (p.binarySize + room) &^ (1<<20 - 1)
	r, err := p.run(job.Limits{Memory: limit}, "allocate", fmt.Sprint(int64(2*limit)))
	if err == nil && r.Reason != "memory" {
		err = notHeld("a job was not killed at its memory limit", r)
	}
	return fmt.Sprintf("a job that took %v was killed at %v", 2*limit, limit), err
}

// swap asks only whether a job is admitted. The job that memory runs would have lived on in swap.
func (p *prober) swap() (string, error) {
	_, err := p.run(job.Limits{}, "allocate", "1")
	return "jobs get none", err
}

func (p *prober) cpus() (string, error) {
	const share = 0.1
	r, err := p.run(job.Limits{CPUs: share, CPUTime: job.Duration(30 * time.Millisecond)}, "spin")
	if err == nil && (r.Reason != "cpu_time" || r.Usage.ThrottledMS == 0) {
		err = notHeld("a job was not held to its share and its time of the CPU", r)
	}
	return fmt.Sprintf("a job with %v of a CPU was held back for %.0f ms, and stopped at its CPU time", share, r.Usage.ThrottledMS), err
}

func (p *prober) pids() (string, error) {
	const limit = 24
	r, err := p.run(job.Limits{Pids: limit}, "fork", fmt.Sprint(limit))
	if forks, failure := strconv.Atoi(strings.TrimSpace(r.Stdout)); err == nil && (failure != nil || forks == 0 || forks >= limit) {
		err = notHeld("a job was not stopped at its limit on processes", r)
	}
	return fmt.Sprintf("a job was refused more than %d processes and threads", limit), err
}

func (p *prober) timeout() (string, error) {
	const limit = job.Duration(50 * time.Millisecond)
	r, err := p.run(job.Limits{Timeout: limit}, "spin")
	if err == nil && r.Reason != "wall_time" {
		err = notHeld("a job was not stopped at its timeout", r)
	}
	return fmt.Sprintf("a job was stopped after %v", limit), err
}

// disk fills a quota. Whether that is a tmpfs or an ext4 file goes by how many times larger the job's memory is.
func (p *prober) disk(memoryFactor job.Size, where string) (string, error) {
	quota := p.binarySize*9/8 + room // ext4 takes a part for its own tables.
	r, err := p.run(job.Limits{Disk: quota, Memory: memoryFactor * quota}, "fill", fmt.Sprint(int64(quota)))
	if r.Isolation.Disk == "watched" && r.Reason == "disk" {
		return "the kernel gives no quota, and a job was stopped soon after it passed its limit", err
	}
	if err == nil && r.Stdout != "full\n" {
		err = notHeld("a job wrote more than its quota", r)
	}
	return "a job's writes failed at a quota " + where, err
}
