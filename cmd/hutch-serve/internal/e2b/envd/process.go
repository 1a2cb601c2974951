package envd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

const (
	// These labels of a process hold what List gives back.
	configLabel, tagLabel = "config", "tag"
	// pastPIDs is above every pid that Linux hands out.
	pastPIDs = 1 << 22
)

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type terminal struct {
	Size job.Terminal `json:"size"`
}

// size fills in what is 0.
func (t terminal) size() job.Terminal {
	usual := job.DefaultTerminal()
	return job.Terminal{Rows: cmp.Or(t.Size.Rows, usual.Rows), Cols: cmp.Or(t.Size.Cols, usual.Cols)}
}

type startRequest struct {
	Process processConfig `json:"process"`
	PTY     *terminal     `json:"pty"`
	Tag     string        `json:"tag"`
	// Stdin is nil for true.
	Stdin *bool `json:"stdin"`
}

type processResponse struct {
	Event processEvent `json:"event"`
}

// A processEvent has one of its fields. Data has one of the keys stdout, stderr and pty.
type processEvent struct {
	Start     *startEvent       `json:"start,omitempty"`
	Data      map[string][]byte `json:"data,omitempty"`
	End       *endEvent         `json:"end,omitempty"`
	KeepAlive *empty            `json:"keepalive,omitempty"`
}

type startEvent struct {
	PID int `json:"pid"`
}

type endEvent struct {
	ExitCode int    `json:"exitCode"`
	Exited   bool   `json:"exited"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

// pidOf makes up a number for a process that was over before its own could be read.
func pidOf(p session.Spawned) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(p.ID, "p"))
	return cmp.Or(p.PID, pastPIDs+number)
}

// largestConfig is about what Linux passes to a program. The supervisor keeps it for each command.
const largestConfig = 2 << 20

func start(c call, request *startRequest, out *stream[processResponse]) error {
	j, err := jobOf(c, request)
	if err != nil {
		return err
	}
	config, err := json.Marshal(request.Process)
	if err != nil {
		return err
	} else if len(config)+len(request.Tag) > largestConfig {
		return fault.Invalid("a command's arguments, variables and tag take more than %d MiB: put large data in a file", largestConfig>>20)
	}
	r := &relay{out: out}
	result, err := c.box.Session.Spawn(c, j, map[string]string{configLabel: string(config), tagLabel: request.Tag}, r.begin, r.streams())
	return r.end(result, err)
}

func jobOf(c call, request *startRequest) (j job.Job, err error) {
	config := request.Process
	if config.Cmd == "" {
		return j, fault.Invalid("process.cmd is empty: name a program")
	}
	j = job.Job{Command: append([]string{config.Cmd}, config.Args...), Env: c.box.Env(config.Envs), User: c.user, KeepStdin: request.Stdin == nil || *request.Stdin}
	if request.PTY != nil {
		j.TTY = request.PTY.size()
	}
	// As in E2B, the call's deadline ends the process too, even after its client has left.
	j.Limits.Timeout = c.box.Limits.Timeout
	if deadline, has := c.Deadline(); has {
		j.Limits.Timeout = min(j.Limits.Timeout, job.Duration(max(time.Until(deadline), time.Millisecond)))
	}
	if j.Workdir, err = c.resolve(config.Cwd); err != nil || config.Cwd == "" {
		return j, err
	}
	// hutch would make a missing folder.
	if info, err := c.box.Session.Inspect(c, j.Workdir); joberror.Reason(err) == "file_missing" || err == nil && !isDir(info) {
		return j, fault.Invalid("cwd %.200q does not exist, or is no folder: make it first", j.Workdir)
	}
	return j, nil
}

func reconnect(c call, request *selected, out *stream[processResponse]) error {
	id, err := request.Process.find(c)
	if err != nil {
		return err
	}
	r := &relay{out: out}
	begin := func(p session.Spawned) {
		p.PID = cmp.Or(p.PID, request.Process.PID) // It may have ended meanwhile.
		r.begin(p)
	}
	return r.end(c.box.Session.Follow(c, id, begin, r.streams()))
}

// A relay sends a process's start, output and end.
type relay struct {
	out        *stream[processResponse]
	begun, tty bool
}

func (r *relay) begin(p session.Spawned) {
	r.begun, r.tty = true, p.TTY
	r.out.begin(processResponse{processEvent{Start: &startEvent{pidOf(p)}}}, processResponse{processEvent{KeepAlive: &empty{}}})
}

func (r *relay) streams() session.Streams {
	stderr := output{r, "stderr"}
	return session.Streams{Stdout: output{r, "stdout"}, Stderr: stderr, Skipped: func(bytes int64) {
		_, _ = fmt.Fprintf(stderr, "\nhutch: %d bytes of output were skipped, since they were not read in time\n", bytes)
	}}
}

type output struct {
	*relay
	name string
}

func (o output) Write(data []byte) (int, error) {
	if o.tty {
		o.name = "pty"
	}
	return len(data), o.out.send(processResponse{processEvent{Data: map[string][]byte{o.name: data}}})
}

func (r *relay) end(result job.Result, err error) error {
	switch {
	case err != nil:
		return err
	case joberror.MeansGone(result.Reason):
		return job.Invalid(result.Reason, "%s", result.Message)
	case result.Status == job.Timeout:
		return fault.New(http.StatusGatewayTimeout, "%s", result.Message)
	case !r.begun:
		return fault.Invalid("the process did not start: %s", result.Message)
	}
	end := endEvent{ExitCode: result.ExitCode, Exited: true, Status: "exit status " + strconv.Itoa(result.ExitCode)}
	if signal := unix.SignalNum(result.Signal); signal != 0 {
		end = endEvent{ExitCode: -1, Status: "signal: " + signal.String()}
	}
	if end.ExitCode != 0 {
		end.Error = end.Status
	}
	// E2B has no word for a limit or a denial, and hutch's message has the remedy.
	if result.Status != job.OK && result.Status != job.Signaled && (result.Status != job.Failed || len(result.Denied) > 0) {
		end.Error = end.Status + ": " + result.Message
	}
	return r.out.send(processResponse{processEvent{End: &end}})
}
