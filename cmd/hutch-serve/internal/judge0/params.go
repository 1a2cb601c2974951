package judge0

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/runtime/job"
)

const maxWordsLength = 512

type object = map[string]any

// params are read as loosely as Judge0 reads them: a number or a boolean may come as text, and text as a number.
type params object

// readParams takes JSON or a form, and the query over that.
func readParams(r *http.Request) (params, error) {
	body, err := grading.ReadBody(r)
	var p params
	var form url.Values
	switch body = bytes.TrimSpace(body); {
	case err != nil || len(body) == 0:
	case body[0] != '{' && strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded"):
		if form, err = url.ParseQuery(string(body)); err != nil {
			err = job.Invalid("bad_json", "the form is malformed: %.200v", err)
		}
	default:
		err = grading.Unmarshal(body, &p)
	}
	if p == nil {
		p = params{}
	}
	for _, values := range []url.Values{form, r.URL.Query()} {
		for name := range values {
			p[name] = values.Get(name)
		}
	}
	return p, err
}

func (p params) text(name string) string {
	switch value := p[name].(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return fmt.Sprint(value)
	}
}

func (p params) isTrue(name string) bool {
	value, _ := strconv.ParseBool(p.text(name)) // Anything else is false.
	return value
}

// content returns nil for a field that is not given.
func (p params) content(name string, encoded bool) (*string, error) {
	switch p[name].(type) {
	case nil:
		return nil, nil
	case []any, object:
		return nil, grading.BadField(name, "must be text")
	}
	if !encoded {
		return new(p.text(name)), nil
	}
	content, err := grading.DecodeBase64(name, p.text(name))
	return new(string(content)), err
}

// words splits a field as a shell would, and expands nothing.
func (p params) words(name string) ([]string, error) {
	text := p.text(name)
	if len(text) > maxWordsLength {
		return nil, grading.BadField(name, "is too long (maximum is %d characters)", maxWordsLength)
	}
	lexer := shell.NewLex('\\')
	lexer.SkipUnsetEnv = true
	words, err := lexer.ProcessWords(text, shell.EnvsFromSlice(nil))
	if err != nil {
		return nil, grading.BadField(name, "cannot be split into words: %v", err)
	}
	return words, nil
}

// readLimit takes 0 for no limit, as Judge0 does where its least is 0. The ceiling then holds.
func readLimit[T ~int64 | ~int](p params, into *T, limit grading.Limit[T], zeroIsNone bool) error {
	text := strings.TrimSpace(p.text(limit.Field))
	if text == "" {
		return limit.Read(into, nil)
	}
	given, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return grading.BadField(limit.Field, "is not a number")
	} else if given == 0 && zeroIsNone {
		*into = limit.Most
		return nil
	}
	return limit.Read(into, &given)
}

const kilobyte job.Size = 1 << 10

// limits has Judge0's defaults, but keeps as much output as the operator allows.
func (p params) limits(most job.Limits) (l job.Limits, err error) {
	type (
		duration = grading.Limit[job.Duration]
		size     = grading.Limit[job.Size]
	)
	const second, instant = grading.Second, grading.Millisecond
	l.SetupTimeout = min(20*second, most.SetupTimeout)
	err = cmp.Or(
		readLimit(p, &l.CPUTime, duration{Field: "cpu_time_limit", Unit: second, Usual: 5 * second, Least: instant, Most: most.CPUTime}, true),
		readLimit(p, new(job.Duration), duration{Field: "cpu_extra_time", Unit: second, Most: most.CPUTime}, false),
		readLimit(p, &l.Timeout, duration{Field: "wall_time_limit", Unit: second, Usual: 10 * second, Least: instant, Most: most.Timeout}, false),
		readLimit(p, &l.Memory, size{Field: "memory_limit", Unit: kilobyte, Usual: 128_000 * kilobyte, Least: grading.LeastMemory, Most: most.Memory}, false),
		readLimit(p, &l.Stack, size{Field: "stack_limit", Unit: kilobyte, Usual: 64_000 * kilobyte, Least: 1 << 20, Most: most.Stack}, true),
		readLimit(p, &l.Output, size{Field: "max_file_size", Unit: kilobyte, Usual: most.Output, Least: kilobyte, Most: most.Output}, true),
		readLimit(p, &l.Pids, grading.Limit[int]{Field: "max_processes_and_or_threads", Unit: 1, Usual: 60, Least: 1, Most: most.Pids}, false),
	)
	return l, err
}
