package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/hutch/hutch/internal/testbed"
)

// lab is one benchmark's own hutch home, which shares the cached images.
type lab struct {
	*testbed.Home
	ctx  context.Context
	undo []func() error
}

func newLab(ctx context.Context) (*lab, error) {
	home, err := testbed.NewHome()
	if err != nil {
		return nil, err
	}
	l := &lab{Home: home, ctx: ctx, undo: []func() error{home.Remove}}
	if err := home.ShareImages(); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

// atEnd adds to what is undone, in reverse, when the benchmark ends.
func (l *lab) atEnd(undo func() error) { l.undo = append(l.undo, undo) }

func (l *lab) close() (err error) {
	for _, undo := range slices.Backward(l.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// hutch returns a command that is let clear up when the benchmark is interrupted, since its home is then removed.
func (l *lab) hutch(args ...string) *exec.Cmd {
	cmd := l.Command(l.ctx, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// host returns a program of the host, with the environment and working directory that hutch gets.
func (l *lab) host(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, program, args...)
	cmd.Dir, cmd.Env = l.Work, slices.Clone(l.Env)
	return cmd
}

// write makes a file below Work, which peers see as their working directory.
func (l *lab) write(name, content string) error {
	path := filepath.Join(l.Work, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
