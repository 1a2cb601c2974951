package toolbox

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hutch/hutch/runtime/job"
)

// A transcript notes how much a cell had printed at each of its displays, which a Result does not tell.
type transcript struct {
	stdout, stderr counter
	marks          []mark
}

type mark struct{ stdout, stderr int64 }

type counter struct{ atomic.Int64 }

func (c *counter) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

func (t *transcript) display(job.Display) {
	t.marks = append(t.marks, mark{t.stdout.Load(), t.stderr.Load()})
}

// interleave returns a Result's output with the values that are left of it in their places. It returns "" if they all
// came after the output, which is the order of a Result.
func (t *transcript) interleave(r job.Result, values []job.Display, limit int) string {
	if len(values) == 0 || len(t.marks) != len(r.Results) {
		return ""
	}
	marks := t.marks[len(t.marks)-len(values):]
	if marks[0] == (mark{r.StdoutBytes, r.StderrBytes}) {
		return ""
	}
	stdout := split(r.Stdout, r.StdoutBase64, r.StdoutBytes, marks, func(m mark) int64 { return m.stdout })
	stderr := split(r.Stderr, r.StderrBase64, r.StderrBytes, marks, func(m mark) int64 { return m.stderr })
	stdout, stderr = clipAll(stdout, limit), clipAll(stderr, limit)
	var text sections
	for i := range stdout {
		text.addOutput(stdout[i], stderr[i], values[i:min(i+1, len(values))])
	}
	return text.String()
}

// split cuts what a Result has kept of a stream, which may lack its middle, at each mark.
func split(kept string, exact []byte, total int64, marks []mark, offset func(mark) int64) (pieces []string) {
	if exact != nil {
		kept = string(exact)
	}
	size, start := int64(len(kept)), int64(0)
	for _, each := range marks {
		end := min(offset(each), total)
		if end > size/2 {
			end = max(size/2, size-(total-end))
		}
		pieces, start = append(pieces, strings.ToValidUTF8(kept[start:end], "\uFFFD")), end
	}
	return append(pieces, strings.ToValidUTF8(kept[start:], "\uFFFD"))
}

// clipAll shares limit among some texts. What the short ones do not need goes to the long ones.
func clipAll(texts []string, limit int) []string {
	sizes := make([]int, len(texts))
	for i, text := range texts {
		sizes[i] = len(text)
	}
	slices.Sort(sizes)
	for len(sizes) > 1 && sizes[0] <= limit/len(sizes) {
		limit, sizes = limit-sizes[0], sizes[1:]
	}
	clipped := make([]string, len(texts))
	for i, text := range texts {
		if clipped[i] = text; len(text) >= sizes[0] {
			clipped[i] = clip(text, limit/len(sizes))
		}
	}
	return clipped
}
