package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/hutch/hutch/cmd/internal/terminal"
	"github.com/hutch/hutch/runtime/job"
)

// consoleSize is that of the user's terminal, if there is one that has a size.
func consoleSize() job.Terminal {
	for _, file := range []*os.File{os.Stdout, os.Stdin, os.Stderr} {
		if cols, rows, err := term.GetSize(int(file.Fd())); err == nil && rows > 0 && cols > 0 {
			return job.Terminal{Rows: rows, Cols: cols}
		}
	}
	return job.DefaultTerminal()
}

// takeConsole has the user's terminal pass every key on, and tells its size now and at each change. Sizes is nil if stdin
// is no terminal. Restore also undoes the modes that were switched through screen, a [terminal.Guard].
func takeConsole(ctx context.Context, screen io.Writer) (sizes <-chan job.Terminal, restore func()) {
	if !canReadStdin() {
		return nil, func() { terminal.Reset(screen) }
	}
	before, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return nil, func() { terminal.Reset(screen) }
	}
	// After one signal, the next kills hutch at once.
	cook := sync.OnceFunc(func() { _ = term.Restore(syscall.Stdin, before) })
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, cook)
	changes, latest := make(chan os.Signal, 1), make(chan job.Terminal)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for pending := latest; ; {
			select {
			case pending <- consoleSize():
				pending = nil
			case <-changes:
				pending = latest
			case <-ctx.Done():
				return
			}
		}
	}()
	return latest, func() {
		stop()
		cook()
		terminal.Reset(screen)
	}
}
