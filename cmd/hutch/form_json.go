package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/terminal"
	"github.com/hutch/hutch/internal/textfile"
	"github.com/hutch/hutch/runtime/job"
)

// form is one way to tell what a job does.
type form interface {
	// streams returns where the program's output goes while it runs, if anywhere.
	streams() (stdout, stderr io.Writer)
	// displays returns what takes a cell's values meanwhile, if anything.
	displays() func(job.Display)
	// skipped tells of output that will not come.
	skipped(bytes int64)
	// takeConsole is for a program that has a terminal. Sizes is nil unless the user's own is connected to that.
	takeConsole(context.Context) (sizes <-chan job.Terminal, restore func())
	// report tells how the job ended, and returns the exit code as an error.
	report(job.Job, job.Result) error
}

// jsonForm prints the Result alone.
type jsonForm struct{}

func (jsonForm) skipped(int64) {}

func (jsonForm) takeConsole(context.Context) (<-chan job.Terminal, func()) { return nil, func() {} }

func (jsonForm) streams() (stdout, stderr io.Writer) { return nil, nil }

func (jsonForm) displays() func(job.Display) { return nil }

func (jsonForm) report(_ job.Job, result job.Result) error {
	if err := writeResult(terminal.GuardJSON(os.Stdout), "", result, ""); err != nil {
		return err
	}
	return jsonExitCode(result)
}

func jsonExitCode(result job.Result) error {
	if isOwnError(result) {
		return cli.ExitCode(cli.ExitOwnError)
	}
	return nil
}

func isOwnError(result job.Result) bool {
	return result.Status == job.InvalidJob || result.Status == job.SandboxError
}

// event is a line of --events with a piece of output, or a value that a cell showed.
type event struct {
	Event string `json:"event"`
	// Data is valid UTF-8. Where the bytes were not, DataBase64 holds them exactly.
	Data       string `json:"data,omitempty"`
	DataBase64 []byte `json:"data_base64,omitempty"`
	// Bytes counts what was skipped.
	Bytes   int64        `json:"bytes,omitempty"`
	Display *job.Display `json:"display,omitempty"`
}

// eventsForm prints a line for each piece of output, and then one for the Result.
type eventsForm struct {
	jsonForm
	mutex          sync.Mutex
	out            io.Writer
	encoder        *json.Encoder
	stdout, stderr eventStream
}

func newEventsForm(out io.Writer) *eventsForm {
	f := &eventsForm{out: out, encoder: json.NewEncoder(out)}
	f.encoder.SetEscapeHTML(false)
	f.stdout, f.stderr = eventStream{form: f, name: "stdout"}, eventStream{form: f, name: "stderr"}
	return f
}

func (f *eventsForm) streams() (stdout, stderr io.Writer) { return &f.stdout, &f.stderr }

func (f *eventsForm) displays() func(job.Display) {
	return func(display job.Display) { f.print(event{Event: "display", Display: &display}) }
}

func (f *eventsForm) skipped(bytes int64) { f.print(event{Event: "skipped", Bytes: bytes}) }

func (f *eventsForm) print(e event) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	_ = f.encoder.Encode(e) // The outlet reports a failure.
}

func (f *eventsForm) report(_ job.Job, result job.Result) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, stream := range []*eventStream{&f.stdout, &f.stderr} {
		if err := stream.emit(stream.held); err != nil {
			return err
		}
	}
	if err := writeResult(f.out, `{"event":"result","result":`, result, "}"); err != nil {
		return err
	}
	return jsonExitCode(result)
}

// eventStream holds back the first bytes of a character until the rest has come.
type eventStream struct {
	form *eventsForm
	name string
	held []byte
}

func (s *eventStream) Write(data []byte) (int, error) {
	s.form.mutex.Lock()
	defer s.form.mutex.Unlock()
	s.held = append(s.held, data...)
	whole, partial := textfile.CutPartialRune(s.held)
	if err := s.emit(whole); err != nil {
		return 0, err
	}
	s.held = append(s.held[:0], partial...)
	return len(data), nil
}

func (s *eventStream) emit(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	e := event{Event: s.name, Data: string(data)}
	if !utf8.Valid(data) {
		e.DataBase64 = data
	}
	return s.form.encoder.Encode(e)
}
