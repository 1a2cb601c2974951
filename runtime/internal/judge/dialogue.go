package judge

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/runner"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// The two sides are looked at often at first, since most dialogues are short.
	firstLook, longestLook = time.Millisecond, 20 * time.Millisecond
	// idleLooks is how often in a row an interactor must be seen to do nothing, for it to have no more to say.
	idleLooks, idleLook = 10, 2 * time.Millisecond
)

// A side is one of the two programs of a dialogue.
type side struct {
	// out carries what it prints.
	out  link
	tree atomic.Pointer[process.Process]
	stop context.CancelFunc
	// started is closed once it runs, and ended once it has ended or failed to start.
	started, ended chan struct{}
	// closedOut is set once the other side may see the end of out.
	closedOut bool
}

// start has run called on a goroutine, with the side's streams and clock in the call.
func (s *side) start(ctx context.Context, call runner.Invocation, in link, excused func() time.Duration, run func(context.Context, runner.Invocation)) {
	ctx, s.stop = context.WithCancel(ctx)
	s.started, s.ended = make(chan struct{}), make(chan struct{})
	call.Stdin, call.Stdout, call.Excused = in.reader, s.out.writer, excused
	call.Started = func(tree *process.Process) {
		excused()
		s.tree.Store(tree)
		close(s.started)
	}
	go func() {
		defer close(s.ended)
		defer s.stop()
		run(ctx, call)
	}()
	select {
	case <-s.started:
	case <-s.ended:
	}
}

func (s *side) kill() {
	s.stop()
	<-s.ended
}

// threads is empty before it has started and after it has ended.
func (s *side) threads() []string {
	if tree := s.tree.Load(); tree != nil && !process.IsClosed(s.ended) {
		return threadsOf(tree)
	}
	return nil
}

// endIfClosed passes on the end of file of a side that has closed its stdout and runs on.
func (s *side) endIfClosed() {
	if tree := s.tree.Load(); tree != nil && !s.closedOut && hasClosed(tree, s.out) {
		s.closedOut = true
		s.out.end()
	}
}

// A dialogue is a solution and an interactor that run at once, each in its own sandbox.
type dialogue struct {
	solution, interactor side
	turns                turns
}

// runDialogue lets the side that failed first decide. What the checker is to see goes to output, unless that is nil.
func (p problem) runDialogue(ctx context.Context, call runner.Invocation, output *cappedFile) (report runner.Report, err error) {
	d := dialogue{turns: turns{present: bothTurns, since: time.Now()}}
	if d.solution.out, err = newLink(); err != nil {
		return report, err
	}
	defer d.solution.out.close()
	if d.interactor.out, err = newLink(); err != nil {
		return report, err
	}
	defer d.interactor.out.close()

	// An interactor of Kattis's has no file to write, so the checker gets what the solution printed.
	var written io.Writer
	heard := d.solution.out
	if output != nil && p.Convention == kattis {
		if heard, err = newLink(); err != nil {
			return report, err
		}
		relayed := relay(d.solution.out, heard, output)
		defer func() {
			heard.discard()
			d.solution.out.end()
			<-relayed
			heard.close()
		}()
	} else if output != nil {
		written = output
	}

	var (
		decided       decision
		interactorErr error
	)
	d.interactor.start(ctx, runner.Invocation{}, heard, d.turns.excuse(solutionsTurn), func(ctx context.Context, call runner.Invocation) {
		decided, interactorErr = p.interactor.decide(ctx, p.Convention, p.spool, call, written)
	})
	d.solution.start(ctx, call, d.interactor.out, d.turns.excuse(interactorsTurn), func(ctx context.Context, call runner.Invocation) {
		report, err = p.solution.run(ctx, call, nil)
	})

	switch first := d.watch(); {
	case first == &d.interactor && (interactorErr != nil || !decided.verdict.OK()):
		d.solution.kill()
	case first == &d.interactor:
		d.turns.set(solutionsTurn)
		d.interactor.out.end()
		heard.discard()
		<-d.solution.ended
	case err == nil && report.OK():
		d.turns.set(interactorsTurn)
		d.solution.out.end()
		d.interactor.out.discard()
		<-d.interactor.ended
	case err != nil || report.Status == job.Cancelled || !d.awaitLastWord():
		d.interactor.kill()
		return report, err
	}
	if !report.OK() {
		decided.score = nil
	}
	return decided.applyTo(report), cmp.Or(err, interactorErr)
}

// watch keeps the clocks, and returns the side that ends first.
func (d *dialogue) watch() *side {
	for pause := firstLook; ; pause = min(pause+pause/2, longestLook) {
		select {
		case <-d.solution.ended:
			return &d.solution
		case <-d.interactor.ended:
			return &d.interactor
		case <-time.After(pause):
		}
		threads := d.interactor.threads()
		computing := isComputing(threads)
		// Endless output must end as the solution's timeout, although the solution mostly waits for room in the pipe.
		solving := isComputing(d.solution.threads()) || computing && d.solution.out.isFlooded()
		switch interacting := computing || isSleeping(threads); {
		case solving && interacting:
			d.turns.set(bothTurns)
		case interacting:
			d.turns.set(interactorsTurn)
		case solving:
			d.turns.set(solutionsTurn)
		default:
			d.turns.set(solutionsTurn)
			d.solution.endIfClosed()
			d.interactor.endIfClosed()
		}
	}
}

// awaitLastWord is for a solution that has failed. The interactor, which has seen no end of file, may still be at work
// on what came before that. If it ends, its refusal was the first failure. If it waits for more, the solution's was.
func (d *dialogue) awaitLastWord() (ended bool) {
	d.turns.set(interactorsTurn)
	for idle := 0; idle < idleLooks; idle++ {
		select {
		case <-d.interactor.ended:
			return true
		case <-time.After(idleLook):
		}
		if isComputing(d.interactor.threads()) {
			idle = -1
		}
	}
	return false
}
