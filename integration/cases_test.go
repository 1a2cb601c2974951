package integration

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
)

// caseStep is a Job and what must come of it. Beside the keys of [want], max_seconds catches a hang.
type caseStep struct {
	Job    fields
	Repeat map[string]int // Multiplies text fields of the Job.
	// Stretch is for a Job that must get somewhere before a timeout ends it. Its timeouts grow until it does.
	Stretch bool
	Expect  want
}

// tableCase is one step in a sandbox of its own, or several in a session that is created with the given flags.
type tableCase struct {
	Name string
	caseStep
	Session    []string
	Step       []caseStep
	NeedsQuota bool `toml:"needs_quota"`
}

// TestCases runs every table in testdata/cases down both paths, as TestCases/TABLE/PATH/NAME.
func TestCases(t *testing.T) {
	t.Parallel()
	tables := glob("testdata/cases/*.toml")
	if len(tables) == 0 {
		t.Fatal("testdata/cases holds no table")
	}
	for _, path := range tables {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".toml"), func(t *testing.T) {
			t.Parallel()
			cases, err := parseTable(mustRead(t, path))
			check(t, err)
			eachPath(t, []string{"base", "python"}, func(t *testing.T, h *home, _ runner) { runTable(t, h, cases) })
		})
	}
}

// parseTable refuses a key that it does not know. hutch does that for those of a Job, and want for its own.
func parseTable(text string) ([]tableCase, error) {
	var table struct{ Case []tableCase }
	read, err := toml.Decode(text, &table)
	for _, key := range read.Undecoded() {
		if !slices.Contains(key, "job") && !slices.Contains(key, "expect") {
			err = errors.Join(err, fmt.Errorf("the key %s is unknown", key))
		}
	}
	return table.Case, err
}

func TestAnUnknownKeyInACaseIsAnError(t *testing.T) {
	for _, text := range []string{"[[cases]]", "[[case]]\nexpects = {}", "[[case]]\nstep = [{ jobs = {} }]"} {
		if _, err := parseTable(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
	r := parseResult(t, `{"version": 1, "status": "ok"}`, "")
	for _, key := range []string{"mesage", "usage.cpu", "files.0.sha"} {
		if r.faults(want{key: nil}) == nil {
			t.Errorf("%q was taken", key)
		}
	}
}

func runTable(t *testing.T, h *home, cases []tableCase) {
	var shared *batch
	if strings.HasSuffix(t.Name(), "/batch") {
		shared = h.startBatch()
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if c.NeedsQuota && !hasDiskQuota() {
				t.Skip("needs a quota on disk, which an ordinary user has only from Linux 6.6")
			}
			h := h.in(t)
			run := func(j any) result { return h.run(j) }
			if shared != nil {
				run = shared.in(t).run
			}
			if c.Step == nil {
				c.check(t, run, nil)
				return
			}
			inSession := fields{"session_id": h.session(c.Session...)}
			for _, step := range c.Step {
				step.check(t, run, inSession)
			}
		})
	}
}

func (s caseStep) check(t *testing.T, run func(any) result, extra fields) {
	t.Helper()
	if s.Stretch {
		givenTime(t, func(limit time.Duration) error { return s.try(t, run, extra, limit.Seconds()) })
	} else if err := s.try(t, run, extra, 1); err != nil {
		t.Error(err)
	}
}

// stretched returns a copy of a Job, or of a part of one, with its timeouts multiplied.
func stretched(j fields, factor float64) fields {
	j = maps.Clone(j)
	for key, value := range j {
		if part, isTable := value.(fields); isTable {
			j[key] = stretched(part, factor)
		} else if seconds, isNumber := asJSON(value).(float64); isNumber && strings.HasSuffix(key, "timeout") {
			j[key] = seconds * factor
		}
	}
	return j
}

func (s caseStep) try(t *testing.T, run func(any) result, extra fields, factor float64) error {
	t.Helper()
	j, expected := merged(stretched(s.Job, factor), extra), maps.Clone(s.Expect)
	// The default timeout is too short for a busy or an emulated machine.
	limits, _ := j["limits"].(fields)
	j["limits"] = merged(fields{"timeout": (patience * 3 / 4).Seconds()}, limits)
	for field, times := range s.Repeat {
		j[field] = strings.Repeat(j[field].(string), times)
	}
	began := time.Now()
	r := run(j)
	if r.Reason == "image_missing" && expected["reason"] != r.Reason {
		unfit(t, "%s, or \"make images\" for the tests", r.Message)
	}
	if seconds, ok := expected["max_seconds"].(int64); ok {
		delete(expected, "max_seconds")
		if took := time.Since(began); took > slow(time.Duration(seconds)*time.Second) {
			return fmt.Errorf("took %v, as if it had hung", took)
		}
	}
	return r.mismatch(expected)
}
