package cell

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/verdict"
	"github.com/hutch/hutch/runtime/job"
)

// Interpreters run the cells of one sandbox, one at a time, and hold their variables.
type Interpreters struct {
	Sandbox *instance.Instance
	// Persistent lets an interpreter outlive its cell.
	Persistent bool
	// Workdir is where they start, if not in the sandbox's own.
	Workdir string

	running map[string]*interpreter
	cells   int
}

type interpreter struct {
	*process.Process
	name   string
	conn   io.Closer
	driver *Driver
	used   bool
}

// Cell is code to run.
type Cell struct {
	// Interpreter names the one to run it. If there is none, Start starts it, within StartTime.
	Interpreter string
	Start       process.Spec
	StartTime   job.Duration

	Code []byte
	// Request has all but the paths.
	Request Request
	Streams process.Streams
	// Display, unless it is nil, gets each display in its place among the output.
	Display func(job.Display)
	Clock   process.Clock
}

// Report is what became of a cell.
type Report struct {
	Outcome  Outcome
	Printed  process.Printed
	Snapshot verdict.Snapshot
	End      verdict.Cell
	// StateLost means that variables went, before the cell or with it.
	StateLost bool
	Process   *process.Process
}

// Run runs a cell. With an error, the Report still has what was printed.
func (in *Interpreters) Run(ctx context.Context, c Cell) (report Report, err error) {
	if err := cmp.Or(in.Sandbox.Processes.AwaitResume(ctx), in.Sandbox.Processes.Prune()); err != nil {
		return report, err
	}
	in.cells++
	files, err := newFiles(in.Sandbox.Base.Shared, in.cells, c)
	if err != nil {
		return report, err
	}
	defer files.close()
	var r *run
	for r == nil || r.foundDead() {
		if r != nil {
			in.drop(r.interpreter)
			report.StateLost = true
		}
		found, err := in.find(c, files)
		if err != nil {
			return report, err
		}
		r = found.send(ctx, files, c)
		r.await(ctx, c)
	}
	files.outputs.Hurry()
	err = in.settle(r)
	if report.Printed = files.outputs.Finish(ctx); err != nil {
		return report, err
	}
	report.Outcome, report.Process = r.outcome, r.Process
	report.End = verdict.Cell{Starting: !r.hasState(), Exited: r.err != nil, Exception: r.outcome.Exception, ExitCode: r.outcome.ExitCode}
	if errors.Is(r.err, ErrGarbled) {
		report.End.Garbled = r.err
	}
	report.Snapshot = r.span.Snapshot(r.err != nil || r.outcome.Exception != nil || r.outcome.ExitCode != 0)
	report.StateLost = report.StateLost || in.Persistent && r.hasState() && in.running[c.Interpreter] == nil
	return report, nil
}

// find starts an interpreter if there is none. What it prints meanwhile is the cell's.
func (in *Interpreters) find(c Cell, files *files) (*interpreter, error) {
	if found := in.running[c.Interpreter]; found != nil {
		return found, found.Limit(in.Sandbox.Processes.Tighter(c.Start.Share))
	}
	conn, channel, err := Pipes()
	if err != nil {
		return nil, err
	}
	defer process.CloseAll(channel)
	noInput, unused, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	defer process.CloseAll([]*os.File{noInput, unused})
	c.Start.Files = slices.Concat([]*os.File{noInput}, files.writeEnds(), channel)
	p, err := in.Sandbox.Processes.Start(c.Start, nil)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if in.running == nil {
		in.running = map[string]*interpreter{}
	}
	in.running[c.Interpreter] = &interpreter{Process: p, name: c.Interpreter, conn: conn, driver: newDriver(conn)}
	return in.running[c.Interpreter], nil
}

// drop forgets an interpreter. What it started lives on in the sandbox.
func (in *Interpreters) drop(old *interpreter) {
	_ = old.conn.Close()
	delete(in.running, old.name)
	in.Sandbox.Processes.Release(old.Process)
}

// Kill ends the interpreters, and all that their cells have started.
func (in *Interpreters) Kill() (err error) {
	for _, each := range in.running {
		err = errors.Join(err, each.Kill())
	}
	return errors.Join(err, in.Close())
}

// Close is for when the sandbox's processes have ended.
func (in *Interpreters) Close() error {
	for _, each := range in.running {
		in.drop(each)
	}
	return nil
}
