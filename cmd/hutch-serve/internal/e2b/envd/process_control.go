package envd

import (
	"bytes"
	"encoding/json"
	"net/http"
	"syscall"

	"connectrpc.com/connect"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
)

// A selector has one of its fields.
type selector struct {
	PID int    `json:"pid"`
	Tag string `json:"tag"`
}

type selected struct {
	Process selector `json:"process"`
}

// find returns hutch's id of a process that runs.
func (s selector) find(c call) (string, error) {
	running, err := c.box.Session.Spawned(c)
	if err != nil {
		return "", err
	}
	for _, p := range running {
		if pidOf(p) == s.PID || s.Tag != "" && p.Labels[tagLabel] == s.Tag {
			return p.ID, nil
		}
	}
	if s.Tag != "" {
		return "", fault.New(http.StatusNotFound, "process with tag %.80q not found", s.Tag)
	}
	return "", fault.New(http.StatusNotFound, "process with pid %d not found", s.PID)
}

func (s selector) use(c call, do func(process string) error) (empty, error) {
	process, err := s.find(c)
	if err == nil {
		err = do(process)
	}
	return empty{}, err
}

type processInfo struct {
	Config json.RawMessage `json:"config"`
	PID    int             `json:"pid"`
	Tag    string          `json:"tag,omitempty"`
}

type processList struct {
	Processes []processInfo `json:"processes,omitempty"`
}

func listProcesses(c call, _ *empty) (list processList, err error) {
	running, err := c.box.Session.Spawned(c)
	for _, p := range running {
		if config := p.Labels[configLabel]; config != "" { // The others are no client's commands.
			list.Processes = append(list.Processes, processInfo{json.RawMessage(config), pidOf(p), p.Labels[tagLabel]})
		}
	}
	return list, err
}

type updateRequest struct {
	selected
	PTY *terminal `json:"pty"`
}

func resize(c call, request *updateRequest) (empty, error) {
	return request.Process.use(c, func(process string) error {
		if request.PTY == nil {
			return nil
		}
		return c.box.Session.Resize(c, process, request.PTY.size())
	})
}

type signalRequest struct {
	selected
	// Signal is a name or a number.
	Signal json.RawMessage `json:"signal"`
}

func sendSignal(c call, request *signalRequest) (empty, error) {
	signal := map[string]syscall.Signal{`"SIGNAL_SIGTERM"`: syscall.SIGTERM, "15": syscall.SIGTERM, `"SIGNAL_SIGKILL"`: syscall.SIGKILL, "9": syscall.SIGKILL}[string(request.Signal)]
	if signal == 0 {
		return empty{}, fault.Invalid("signal: choose SIGNAL_SIGTERM or SIGNAL_SIGKILL, or run kill in a command")
	}
	return request.Process.use(c, func(process string) error {
		_, err := c.box.Session.Signal(c, process, signal)
		return err
	})
}

func closeStdin(c call, request *selected) (empty, error) {
	return request.Process.use(c, func(process string) error { return c.box.Session.CloseStdin(c, process) })
}

type input struct {
	Input struct {
		Stdin []byte `json:"stdin"`
		PTY   []byte `json:"pty"`
	} `json:"input"`
}

func (i input) send(c call, process string) error {
	return c.box.Session.Send(c, process, bytes.NewReader(append(i.Input.Stdin, i.Input.PTY...)))
}

type inputRequest struct {
	selected
	input
}

func sendInput(c call, request *inputRequest) (empty, error) {
	return request.Process.use(c, func(process string) error { return request.send(c, process) })
}

type inputEvent struct {
	Start     *selected `json:"start"`
	Data      *input    `json:"data"`
	KeepAlive *empty    `json:"keepalive"`
}

func streamInput(c call, from *connect.ClientStream[inputEvent]) (err error) {
	var process string
	for err == nil && from.Receive() {
		switch event := from.Msg(); {
		case event.Start != nil:
			process, err = event.Start.Process.find(c)
		case event.Data != nil && process == "":
			err = fault.Invalid("the stream has data before its start: name the process first")
		case event.Data != nil:
			err = event.Data.send(c, process)
		}
	}
	if err != nil {
		return err
	}
	return from.Err()
}
