package process

import (
	"os"
	"testing"
	"time"
)

type onWrite func()

func (f onWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

func TestAStepsOutputEndsWhateverItsLeftoversDo(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(reader, writer *os.File)
		want      string
	}{
		"they print on":            {func(_, writer *os.File) { _, _ = writer.WriteString("ef") }, "abcd"},
		"they take the bytes back": {func(reader, _ *os.File) { _, _ = reader.Read(make([]byte, 9)) }, "ab"},
	} {
		t.Run(name, func(t *testing.T) {
			reader, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Close()
			_, _ = writer.WriteString("abcd")
			_ = reader.SetReadDeadline(time.Unix(1, 0)) // The step has ended.
			o := &output{pipe: reader, capture: capture{limit: 100}, live: onWrite(func() { c.meanwhile(reader, writer) })}
			ended := make(chan bool)
			go func() { ended <- o.pump(make([]byte, 2)) }()
			select {
			case more := <-ended:
				if got := o.capture.take().Valid; got != c.want || !more {
					t.Errorf("got %q, want %q; the pipe is still read: %v", got, c.want, more)
				}
				_ = reader.Close()
			case <-time.After(30 * time.Second):
				t.Fatal("the output never ended")
			}
		})
	}
}
