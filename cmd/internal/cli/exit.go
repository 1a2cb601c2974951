package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// ExitOwnError is the exit code of every error of hutch's own, apart from the codes that programs use.
	ExitOwnError = 125
	// exitSignalBase plus N is the exit code after signal N, as in a shell.
	exitSignalBase = 128
	// repeatGrace covers senders such as timeout(1), which signal a process and then its group.
	repeatGrace = time.Second
)

// ExitCode is returned by a command that has said all there is to say, and has only its code left to give.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Interruption is the cause of a context that a signal ended.
type Interruption syscall.Signal

func (i Interruption) Error() string { return syscall.Signal(i).String() }
func (i Interruption) Unwrap() error { return context.Canceled }

// Interruptible returns a context that ends at Ctrl-C, SIGTERM, SIGQUIT or a hang-up. A later signal kills hutch at once.
func Interruptible() context.Context {
	// Without this, a write to a closed stdout would kill hutch before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		received, _ := (<-signals).(syscall.Signal)
		cancel(Interruption(received))
		time.Sleep(repeatGrace)
		signal.Stop(signals)
	}()
	return ctx
}

// InterruptedCode returns the exit code for the signal that ended ctx, if one did.
func InterruptedCode(ctx context.Context) (int, bool) {
	cause, interrupted := errors.AsType[Interruption](context.Cause(ctx))
	return exitSignalBase + int(cause), interrupted
}

// Finish reports a command's error and returns the exit code.
func Finish(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[ExitCode](err); ok {
		return int(code)
	}
	if IsClosedOutput(err) {
		return exitSignalBase + int(syscall.SIGPIPE)
	}
	if code, interrupted := InterruptedCode(ctx); interrupted && errors.Is(err, context.Canceled) {
		Notify("cancelled")
		return code
	}
	Notify("%v", err)
	return ExitOwnError
}

// IsClosedOutput reports whether the reader of stdout or stderr has gone.
func IsClosedOutput(err error) bool {
	failed, ok := errors.AsType[*os.PathError](err)
	return ok && (failed.Path == os.Stdout.Name() || failed.Path == os.Stderr.Name()) && errors.Is(err, syscall.EPIPE)
}
