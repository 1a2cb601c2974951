package judge

import (
	"io"
	"os"
	"strings"

	"github.com/hutch/hutch/internal/textfile"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/job"
)

// A text is a case's input or its answer.
type text struct {
	io.Reader
	// file is nil for a text that the Job holds. size is the file's, as it is saved.
	file *os.File
	size int64
}

func (t text) close() { _ = t.file.Close() }

// checkSources refuses a job with a file that cannot be read before anything has run, and not at that case.
func checkSources(a *admission.Admitted) error {
	for i, each := range a.Cases {
		input, answer, err := openTexts(a, each)
		if err != nil {
			return inCase(i, each.Name, err)
		}
		input.close()
		answer.close()
	}
	return nil
}

// openTexts gives an empty answer for a case that has none.
func openTexts(a *admission.Admitted, each job.Case) (input, answer text, err error) {
	var expected string
	if each.ExpectedStdout != nil {
		expected = *each.ExpectedStdout
	}
	if input, err = openText(a, each.Stdin, each.StdinSource); err != nil {
		return input, answer, err
	}
	if answer, err = openText(a, expected, each.ExpectedSource); err != nil {
		input.close()
	}
	return input, answer, err
}

func openText(a *admission.Admitted, inline, source string) (text, error) {
	if source == "" {
		return text{Reader: strings.NewReader(inline)}, nil
	}
	file, err := inputs.OpenSource(source, a.Sandbox.NoSymlinks)
	if err != nil {
		return text{}, err
	}
	t := text{Reader: file, file: file}
	if info, err := file.Stat(); err == nil {
		t.size = info.Size()
	}
	// A file that grows meanwhile must not fill the host's memory or disk.
	if t.Reader = io.LimitReader(file, t.size); a.Compare != "exact" {
		t.Reader = textfile.NewUnixReader(t.Reader)
	}
	return t, nil
}
