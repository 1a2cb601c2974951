package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	dockerseccomp "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runc/libcontainer/specconv"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// runc runs the program under hutch's default limits and Docker's default seccomp profile.
func (p *peers) runc(argv ...string) *exec.Cmd {
	spec := p.spec(argv)
	profile, err := dockerseccomp.GetDefaultProfile(spec)
	spec.Linux.Seccomp = profile
	cmd := p.ociRun(spec, "runc")
	cmd.Err = errors.Join(cmd.Err, err)
	return cmd
}

// runsc runs the program in gVisor, under hutch's default limits.
func (p *peers) runsc(argv ...string) *exec.Cmd {
	cmd := p.ociRun(p.spec(argv), "runsc", "--network=none")
	cmd.Env = append(cmd.Env, "TMPDIR=/tmp") // Its sandbox runs as nobody, who cannot enter the lab's.
	return cmd
}

// ociRun writes a bundle and returns the command that runs it. If the first fails, the command does.
func (p *peers) ociRun(spec *specs.Spec, runtime string, flags ...string) *exec.Cmd {
	bundle, bundleErr := os.MkdirTemp(p.lab.Base, "bench-")
	id := filepath.Base(bundle)
	spec.Linux.CgroupsPath = id // Relative, so that it stays below the caller's own.
	p.lab.atEnd(func() error { return removeCgroup(id) })
	config, err := json.Marshal(spec)
	if err == nil && bundleErr == nil {
		err = os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o644)
	}
	cmd := p.lab.host(runtime, append(flags, "--root", filepath.Join(bundle, "state"), "run", "--bundle", bundle, id)...)
	cmd.Err = errors.Join(cmd.Err, bundleErr, err)
	return cmd
}

// removeCgroup clears a group below the caller's own, which runsc leaves behind when it fails to start.
func removeCgroup(name string) error {
	own, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		dir := filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(fields[1], "name="), fields[2], name)
		if failure := syscall.Rmdir(dir); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, os.NewSyscallError("remove the cgroup "+dir, failure))
		}
	}
	return err
}

// spec is what "runc spec" writes, with the user and the limits that a Job has by default.
func (p *peers) spec(argv []string) *specs.Spec {
	spec := specconv.Example()
	spec.Root.Path = p.root
	spec.Process = &specs.Process{
		Args: argv, Env: p.env, Cwd: peerWorkdir, User: specs.User{UID: peerUser, GID: peerUser},
		NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{},
	}
	spec.Mounts = append(spec.Mounts,
		specs.Mount{Destination: "/tmp", Type: "tmpfs", Source: "tmpfs"},
		specs.Mount{Destination: peerWorkdir, Type: "bind", Source: p.lab.Work, Options: []string{"bind"}})
	spec.Linux.Resources.Memory = &specs.LinuxMemory{Limit: new(int64(512 << 20)), Swap: new(int64(512 << 20))}
	spec.Linux.Resources.CPU = &specs.LinuxCPU{Quota: new(int64(100_000)), Period: new(uint64(100_000))}
	spec.Linux.Resources.Pids = &specs.LinuxPids{Limit: new(int64(256))}
	return spec
}
