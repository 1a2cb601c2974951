package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hutch/hutch/runtime/internal/cell"
	"github.com/hutch/hutch/runtime/job"
)

// runCell runs the job's code in its language's interpreter, which it starts if there is none.
func (s *Sandbox) runCell(ctx context.Context, o *order, result *job.Result) error {
	planned, err := plan(o, s.planRequest(o))
	if err = cmp.Or(err, ctx.Err(), s.pruneProcesses()); err != nil {
		return err
	}
	t := program{Plan: planned}.task(o)
	t.subject = "the cell"
	s.cells.count++
	files, err := newCellFiles(s.foundation.shared, s.cells.count, planned.Code, o, t, s.logs())
	if err != nil {
		return err
	}
	defer files.close()

	disk := watchDisk(s.root.Room, int64(o.Limits.Disk))
	defer disk.stop()
	var c *cellRun
	for c == nil || c.foundDead() {
		if c != nil {
			s.cells.drop(c.kernel)
			result.StateLost = true
		}
		k, err := s.kernelFor(o, t, files)
		if err != nil {
			return err
		}
		c = k.send(s.cellRequest(o, files), files.feed, o)
		c.await(ctx, o)
	}
	files.stdout.hurry()
	files.stderr.hurry()
	c.peakResident = peakResidentOf(c.PID)
	err = s.settleCell(c)
	c.clues, c.diskFull = files.finish(ctx, result), disk.stop()
	if err != nil {
		return err
	}
	s.takeDenials(result, c.outcome.Denied)
	if o.learned != nil && c.watcher != nil {
		*o.learned = append(*o.learned, c.watcher.Learned())
	}
	recordOutcome(o, c.outcome, result)
	s.judgeCell(o, t, c, result)
	return nil
}

// cellRequest names only the settings in which a step differs from its sandbox, so that the others stay as the last cell
// left them.
func (s *Sandbox) cellRequest(o *order, files *cellFiles) cell.Request {
	request := files.request
	request.Args, request.AllowedImports, request.MaxResults = o.Args, o.AllowedImports, int64(o.Collect.MaxInline)
	if o.Workdir != s.opening.Workdir {
		request.Workdir = o.Workdir
	}
	opening := variables(s.opening.Env)
	request.Env = slices.DeleteFunc(variables(o.Env), func(variable string) bool {
		_, same := slices.BinarySearch(opening, variable)
		return same
	})
	return request
}

func recordOutcome(o *order, outcome cell.Outcome, result *job.Result) {
	result.Results, result.Exception = append([]job.Display{}, outcome.Results...), outcome.Exception
	for _, display := range outcome.Results {
		if display.IsMainResult {
			result.Text = &display.Text
		}
	}
	if outcome.Omitted > 0 {
		result.Truncated = true
		result.Warnings = append(result.Warnings, fmt.Sprintf("%d of the cell's results, of %d bytes, are left out, as they pass %v in all: raise collect.max_inline",
			outcome.Omitted, outcome.OmittedBytes, o.Collect.MaxInline))
	}
}

func (s *Sandbox) judgeCell(o *order, t task, c *cellRun, result *job.Result) {
	limited := t
	if c.fresh && !closed(c.started) {
		t.subject = "the interpreter"
		limited = task{phase: setupPhase, subject: t.subject}
	}
	v, imposed := c.imposedVerdict(o, limited, c.stopped, result)
	switch raised := c.outcome.Exception; {
	case imposed:
	case errors.Is(c.err, cell.ErrGarbled):
		v = verdict{job.Failed, "cell_protocol", c.err.Error() + " and was killed: leave alone the descriptors that a cell did not open", 1, ""}
	case c.err != nil:
		t.subject = "the interpreter"
		if v = exitVerdict(o, t, c.span); v.status == job.OK && !closed(c.started) {
			v = verdict{job.Failed, "cell_protocol", "the interpreter exited before it ran the cell: check the image and the language's run command", 1, ""}
		}
	case raised != nil:
		c.clues.search([]byte(raised.Value))
		v = verdict{job.Failed, "exception", fmt.Sprintf("the cell raised %.80s: %s", raised.Name, quote(raised.Value)), max(c.outcome.ExitCode, 1), ""}
	case c.outcome.ExitCode != 0:
		v = verdict{job.Failed, "exit_code", fmt.Sprintf("the cell ended with code %d", c.outcome.ExitCode), c.outcome.ExitCode, ""}
	default:
		v = verdict{status: job.OK}
	}
	s.record(o, t, c.span, v, result)
	hadState := !c.fresh || closed(c.started)
	result.StateLost = result.StateLost || s.keep != nil && hadState && !s.cells.holds(c.process)
}
