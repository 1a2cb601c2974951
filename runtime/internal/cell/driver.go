package cell

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

const (
	// leastReplyRoom lets an exception and the end of a cell through when its results have used up their room.
	leastReplyRoom = 1 << 20
	// leastDisplayCost stands for a Display's own size, so that a flood of empty ones is bounded too.
	leastDisplayCost = 1024
)

// Request is one cell. Paths are as the sandbox sees them.
type Request struct {
	Code, Stdin, Stdout, Stderr string
	// Shown is the FIFO on which the driver waits after each display, if there is one.
	Shown string
	// Workdir and Env, of NAME=VALUE, hold for this cell alone. Both may be empty.
	Workdir   string
	Env, Args []string
	// AllowedImports is nil for any module.
	AllowedImports []string
	// MaxResults bounds the bytes of the displays that are kept.
	MaxResults int64
}

// Outcome is what a driver said of a cell.
type Outcome struct {
	// Results has at most one main result.
	Results   []job.Display
	Exception *job.Exception
	Denied    []job.Denial
	ExitCode  int
	// Omitted counts the results past MaxResults, and OmittedBytes their size.
	Omitted      int
	OmittedBytes int64
}

// Driver talks to one interpreter, about one cell at a time.
type Driver struct {
	requests io.Writer
	replies  *bufio.Reader
	count    int
}

// newDriver returns the Driver at the other end of conn. To stop waiting for it, close conn.
func newDriver(conn io.ReadWriter) *Driver {
	return &Driver{requests: conn, replies: bufio.NewReader(conn)}
}

// Run sends a cell and waits for its end. It calls started once the interpreter has opened the cell's streams, and shown
// for each display, with nil for one that is left out.
// After an error, which is io.EOF or ErrGarbled, the Driver is of no more use, but the Outcome holds what came before.
func (d *Driver) Run(request Request, started func(), shown func(*job.Display)) (Outcome, error) {
	d.count++
	if _, err := d.requests.Write(request.encode(d.count)); err != nil {
		return Outcome{}, io.EOF
	}
	if err := d.awaitStart(); err != nil {
		return Outcome{}, err
	}
	started()
	return d.collect(request.MaxResults, shown)
}

// awaitStart drops what an earlier cell's threads sent after its end.
func (d *Driver) awaitStart() error {
	for {
		r, _, err := readReply(d.replies, leastReplyRoom)
		if r.Started == d.count || err != nil && !errors.Is(err, errTooLong) {
			return err
		}
	}
}

func (d *Driver) collect(room int64, shown func(*job.Display)) (outcome Outcome, _ error) {
	denied, mainAt := denials{}, -1
	defer func() { outcome.Denied = denied.list() }()
	for {
		r, size, err := readReply(d.replies, max(room, leastReplyRoom))
		cost := max(size, leastDisplayCost)
		switch {
		case errors.Is(err, errTooLong), r.Display != nil && cost > room:
			outcome.Omitted++
			outcome.OmittedBytes += size
			shown(nil)
		case err != nil:
			return outcome, err
		case r.Display != nil:
			r.Display.Figure = nil // That is the host's to say.
			if r.Display.IsMainResult {
				if mainAt >= 0 {
					outcome.Results[mainAt].IsMainResult = false
				}
				mainAt = len(outcome.Results)
			}
			outcome.Results, room = append(outcome.Results, *r.Display), room-cost
			shown(r.Display)
		case r.Exception != nil:
			outcome.Exception = r.Exception
		case r.Denied != "":
			denied.add(r.Denied)
		case r.Done == d.count:
			outcome.ExitCode = int(r.ExitCode)
			return outcome, nil
		default:
			return outcome, ErrGarbled
		}
	}
}

func (r Request) encode(id int) []byte {
	var message []byte
	add := func(name string, values ...string) {
		for _, value := range values {
			message = append(message, name+"="+strings.ReplaceAll(value, "\x00", "")+"\x00"...)
		}
	}
	add("id", strconv.Itoa(id))
	add("code", r.Code)
	add("stdin", r.Stdin)
	add("stdout", r.Stdout)
	add("stderr", r.Stderr)
	add("env", r.Env...)
	add("arg", r.Args...)
	if r.Shown != "" {
		add("shown", r.Shown)
	}
	if r.Workdir != "" {
		add("workdir", r.Workdir)
	}
	if r.AllowedImports != nil {
		add("imports", strings.Join(r.AllowedImports, ","))
	}
	return append(message, 0)
}
