package supervisor

import (
	"slices"
	"sync"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// untold is what a restart has to report. It goes with each answer, up to that of a step that ran and reached its client.
type untold struct {
	mutex     sync.Mutex
	stateLost bool
	warnings  []string
}

func (u *untold) add(stateLost bool, warnings []string) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.stateLost, u.warnings = u.stateLost || stateLost, append(u.warnings, warnings...)
}

func (u *untold) get(told bool) (stateLost bool, warnings []string) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if stateLost, warnings = u.stateLost, slices.Clone(u.warnings); told {
		u.stateLost, u.warnings = false, nil
	}
	return stateLost, warnings
}

func (s *supervisor) step(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	j, options := request.Job, s.options(request)
	j.SessionID = s.folder.ID
	if request.Streams.Stdin {
		options.Stdin = &inputStream{client: c}
	}
	if request.Streams.Stdout {
		options.Stdout = outputStream{c, wire.KindStdout}
	}
	if request.Streams.Stderr {
		options.Stderr = outputStream{c, wire.KindStderr}
	}
	if request.Streams.Display {
		options.Display = c.postDisplay
	}
	if request.Streams.Resize {
		options.Resize = c.sizes
	}
	step := box.Step
	if name := request.Context.Name; name != "" {
		opened, err := s.openContext(box, name)
		if err != nil {
			return wire.Reply{}, err
		}
		step = opened.Step
	}
	c.afterReply = box.Tidy
	s.stepping.Store(true)
	defer s.stepping.Store(false)
	result, err := step(c.ctx, j, options)
	if c.droppedOutput() {
		result.Truncated = true
		result.Warnings = append(result.Warnings, "the end of the output was not passed on, since its reader had stalled when the step was stopped")
	}
	if result.Status == job.Cancelled && s.life.Err() != nil {
		ended := s.life.whyEnded()
		result.Reason, result.Message, result.StateLost = ended.Reason, ended.Message, true
	}
	s.untold.add(result.StateLost, nil)
	stateLost, warnings := s.untold.get(result.Status != job.InvalidJob && !c.dead())
	result.StateLost, result.Warnings = stateLost, append(result.Warnings, warnings...)
	return wire.Reply{Result: &result}, err
}

func (s *supervisor) changes(c *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	result, err := box.Changes(c.ctx, request.Job.Collect, s.options(request))
	stateLost, warnings := s.untold.get(false)
	result.StateLost, result.Warnings = stateLost, append(result.Warnings, warnings...)
	return wire.Reply{Result: &result}, err
}

func commit(c *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
	reply.Digest, err = box.Commit(c.ctx, request.Target)
	return reply, err
}
