package verdict

import (
	"fmt"

	"github.com/hutch/hutch/runtime/job"
)

// Cell is what an interpreter said of a cell.
type Cell struct {
	// Starting means that a new interpreter never got as far as the cell.
	Starting bool
	// Garbled is set if it broke the protocol, and Exited if it ended before it answered.
	Garbled   error
	Exited    bool
	Exception *job.Exception
	ExitCode  int
}

// DecideCell is [Decide] for a cell, whose interpreter may live on.
func DecideCell(subject Subject, s Snapshot, c Cell) Verdict {
	if c.Starting {
		subject.Name = "the interpreter"
	}
	v, imposed := subject.imposed(s, c.Starting)
	switch {
	case imposed:
	case c.Garbled != nil:
		v = Verdict{job.Failed, "cell_protocol", c.Garbled.Error() + " and was killed: leave alone the descriptors that a cell did not open", 1, ""}
	case c.Exited:
		subject.Name = "the interpreter"
		if v = subject.exited(s); v.OK() && c.Starting {
			v = Verdict{job.Failed, "cell_protocol", "the interpreter exited before it ran the cell: check the image and the language's run command", 1, ""}
		}
	case c.Exception != nil:
		s.Clues.search([]byte(c.Exception.Value))
		v = Verdict{job.Failed, "exception", fmt.Sprintf("the cell raised %.80s: %.200q", c.Exception.Name, c.Exception.Value), max(c.ExitCode, 1), ""}
	case c.ExitCode != 0:
		v = Verdict{job.Failed, "exit_code", fmt.Sprintf("the cell ended with code %d", c.ExitCode), c.ExitCode, ""}
	}
	return subject.explain(v, s)
}
