package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/undo"
	"github.com/hutch/hutch/rootfs/overlay"
	"github.com/hutch/hutch/runtime/internal/cgroup"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/egress"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
)

// Sandbox is one set of namespaces on one overlay. Its methods must be called one at a time, but for Gone.
type Sandbox struct {
	// opening is the order that fixed the image, mounts, network, profile, memory and disk.
	opening *order
	// keep is nil unless the sandbox lasts for many steps.
	keep *Keep
	// given is the Job that a lasting sandbox was started with, before its defaults.
	given job.Job

	foundation *foundation
	// template and namespaces are nil for a cold sandbox.
	template   *template
	namespaces container.Namespaces
	root       *overlay.Root
	guest      *guest.Guest
	relay      *egress.Relay
	tracker    *collect.Tracker

	// shared holds the limits when processes may outlive their step. Otherwise it is nil, and each step has its own.
	shared *cgroup.Group
	// processes are the steps that may still have something running.
	processes []*process
	cells     cells

	// hidden lists the paths that hutch itself has written, which are never changes.
	hidden []string
	// denied holds what was refused to processes that have since been pruned.
	denied   []job.Denial
	missing  []string
	warnings []string
	undo     undo.Stack
}

func openCold(ctx context.Context, o *order, keep *Keep) (_ *Sandbox, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	name := o.Image
	if keep != nil && keep.ImageDigest != "" {
		name = keep.ImageDigest
	}
	image := &images.Image{}
	if !o.bare {
		if image, err = acquireImage(o.home, name); err != nil {
			return nil, err
		}
	}
	s := &Sandbox{opening: o, keep: keep}
	if s.foundation, err = newFoundation(o.home, image); err != nil {
		return nil, err
	}
	s.undo.Add(s.foundation.Close)
	defer s.undo.RunOnError(&err)
	if err := s.mountRoot(nil); err != nil {
		return nil, err
	}
	s.foundation.undo.Add(s.root.Close)
	if err := s.foundation.start(s.root, o.sharedMemory()); err != nil {
		return nil, err
	}
	s.guest = s.foundation.container.Guest
	return s, s.equip()
}

// mountRoot first refuses a host that cannot enforce the limits.
func (s *Sandbox) mountRoot(base *overlay.Root) (err error) {
	o, lacking := s.opening, maps.Clone(s.foundation.cgroups.Missing)
	scratch := overlay.Scratch{Bytes: int64(o.Limits.Disk)}
	if s.keep != nil && s.keep.Dir != "" {
		scratch.Dir, scratch.Keep = s.keep.Dir, true
	} else if o.needsDisk() {
		scratch.Dir = s.foundation.dir.path
	}
	if why := scratch.Unenforceable(); why != "" {
		lacking["disk"], scratch.Bytes = why, 0
		if scratch.Dir == "" {
			scratch.Dir = s.foundation.dir.path
		}
	}
	s.missing = slices.AppendSeq([]string{}, maps.Keys(lacking))
	slices.Sort(s.missing)
	for _, name := range s.missing {
		if err := o.waive(name, lacking[name]); err != nil {
			return err
		}
	}
	if s.root, err = s.foundation.stage.Mount(scratch, base); err == nil && s.root.Doubtful.Count > 0 {
		s.warnings = append(s.warnings, fmt.Sprintf("the host's disk was full, so what was written since the last step that was answered "+
			"may have zeros in place of data: write these again (%d in all): %.200q", s.root.Doubtful.Count, s.root.Doubtful.First))
	}
	return err
}

// equip gives a sandbox whose guest runs all else that its order asks for.
func (s *Sandbox) equip() (err error) {
	o := s.opening
	config := collect.Config{
		Root: s.files(), Upper: s.root.Upper, Lowers: s.root.Lowers(), Home: o.home, Dir: s.foundation.dir.path, Sync: s.root.Sync,
		Persistent: s.keep != nil, Idle: func() bool { return len(s.cells.kernels) == 0 && s.shared.Empty() },
	}
	if s.keep != nil && s.keep.Dir != "" {
		config.Dir = s.keep.Dir
	}
	s.tracker = collect.Open(config)
	s.undo.Add(s.tracker.Close)
	if s.keep != nil || len(o.Setup) > 0 {
		if s.shared, err = s.foundation.group.New(s.foundation.newName("steps"), o.limits()); err != nil {
			return err
		}
		s.undo.Add(s.shared.Remove)
	}
	s.undo.Add(s.endProcesses)
	if err := s.attachMounts(); err != nil {
		return err
	}
	return s.connect()
}

// connect starts the relay. With no host to reach, that only refuses names.
func (s *Sandbox) connect() (err error) {
	if s.relay, err = egress.New(s.opening.AllowHosts); err != nil {
		return err
	}
	s.undo.Add(s.relay.Close)
	if s.guest.OnNameQuery(s.relay.ServeNames); len(s.opening.AllowHosts) == 0 {
		return nil
	}
	network, err := container.OpenNamespace(s.guest.PID, "net")
	if err != nil {
		return err
	}
	defer network.Close()
	if err := s.relay.ServeIn(network); err != nil {
		return err
	}
	s.hidden = append(s.hidden, hostsFile)
	writer := s.writer(s.opening)
	writer.ID = 0
	return writer.WriteFile(hostsFile, []byte(hosts+s.relay.Hosts()), 0o644)
}

// still calls use while nothing runs in the sandbox. Only then is the upper dir consistent.
func (s *Sandbox) still(use func() error) error {
	if s.shared == nil || len(s.processes) == 0 {
		return use()
	}
	if err := s.shared.Freeze(); err != nil {
		return err
	}
	return errors.Join(use(), s.shared.Thaw())
}

func (s *Sandbox) files() inroot.Root { return inroot.Root{Dir: s.root.Dir} }

// logs takes what processes print after their step has ended.
func (s *Sandbox) logs() io.Writer {
	if s.keep == nil || s.keep.Logs == nil {
		return io.Discard
	}
	return s.keep.Logs
}

// describe records the walls around a job.
func (s *Sandbox) describe(o *order, result *job.Result) error {
	filter, err := s.filter(o, runPhase)
	if err != nil {
		return err
	}
	result.Isolation = job.Isolation{
		Cgroup: s.foundation.cgroups.Version, Seccomp: filter.Name, SeccompSHA256: filter.SHA256, ImageDigest: s.foundation.image.Digest,
		Network: "none", Warm: s.template != nil, Missing: s.missing,
	}
	if len(s.opening.AllowHosts) > 0 {
		result.Isolation.Network = "allow_list"
	}
	result.Warnings, s.warnings = append(result.Warnings, s.warnings...), nil
	return nil
}

// Gone is closed once the sandbox has died or been closed.
func (s *Sandbox) Gone() <-chan struct{} { return s.guest.Gone() }

// Close kills everything inside and removes the sandbox. A [Keep]'s folder stays.
func (s *Sandbox) Close() error { return s.undo.Run() }

func outsideID(id int) uint32 { return uint32(host.SandboxIDBase() + id) }
