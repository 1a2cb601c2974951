package job

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/hutch/hutch/internal/strictjson"
	"github.com/hutch/hutch/internal/textfile"
)

const (
	maxSizeVariable = "HUTCH_MAX_JOB_SIZE"
	// unset marks the plain numbers while a Job is decoded, so that a written 0 can be told from a missing field.
	unset = math.MinInt32
	// unsetText does the same for a written "". No JSON decodes to it.
	unsetText = "\xff"
)

// MaxSize is the most JSON that one Job may take: 256 MiB, or $HUTCH_MAX_JOB_SIZE. A reader needs to take only one
// byte more for [Parse] to refuse the Job.
func MaxSize() (Size, error) {
	size := 256 * mebibyte
	if written := os.Getenv(maxSizeVariable); written != "" {
		if err := size.UnmarshalText([]byte(written)); err != nil {
			return 0, Invalid("bad_setting", "$%s: %v", maxSizeVariable, err)
		}
	}
	return size, nil
}

// Parse reads one Job from JSON, and refuses fields that it does not know. It does not call [Job.Validate].
// With an error it still returns the ID and SessionID, if it could read them.
func Parse(data []byte) (Job, error) { return ParseOver(nil, data) }

// ParseOver is like [Parse], but fields that data leaves out come from the Job in defaults. Limits, Collect and Env
// are merged field by field; a list, a checker or an interactor is replaced whole.
func ParseOver(defaults, data []byte) (Job, error) {
	var j Job
	j.Limits.CPUs, j.Limits.Pids, j.Collect.MaxFiles, j.TestCode = unset, unset, unset, unsetText
	if len(defaults) > 0 {
		if err := j.decode(defaults); err != nil {
			return identify(data), fmt.Errorf("in the defaults: %w", err)
		}
	}
	base := j
	// The decoder would write a list's entries over the old ones, and mix their fields.
	j.Files, j.Mounts, j.Cases, j.Secrets, j.Checker, j.Interactor = nil, nil, nil, nil, nil, nil
	j.Code, j.Command, j.Stdin, j.StdinBase64 = unsetText, nil, unsetText, nil
	if err := j.decode(data); err != nil {
		return identify(data), err
	}
	switch j.inherit(base); j.TestCode {
	case "":
		return identify(data), errNoTests()
	case unsetText:
		j.TestCode = ""
	}
	for _, err := range []error{
		settle(&j.Limits.CPUs, "limits.cpus"), settle(&j.Limits.Pids, "limits.pids"), settle(&j.Collect.MaxFiles, "collect.max_files"),
	} {
		if err != nil {
			return identify(data), err
		}
	}
	return j, nil
}

func (j *Job) decode(data []byte) error {
	limit, err := MaxSize()
	if err != nil {
		return err
	}
	if Size(len(data)) > limit {
		return Invalid("job_too_large", "the job is more than %v of JSON: pass large inputs as files[].source, or raise $%s", limit, maxSizeVariable)
	}
	if problem := strictjson.Decode(data, j); problem != nil {
		return Invalid(problem.Reason, "%s", problem.Message)
	}
	if slices.ContainsFunc(j.Cases, func(c Case) bool { return c.ExpectedStdout == nil && c.ExpectedSource == "" }) {
		return refuseNullAnswers(data)
	}
	return nil
}

// refuseNullAnswers tells an answer that failed to load from one that was left out, which decode alike.
func refuseNullAnswers(data []byte) error {
	var written struct {
		Cases []*struct {
			Expected json.RawMessage `json:"expected_stdout"`
			Source   json.RawMessage `json:"expected_source"`
		}
	}
	text, _ := textfile.Decode(data)
	_ = json.Unmarshal(text, &written) // The Job was just read from it.
	for i, each := range written.Cases {
		const remedy = "so any output would pass: give the answer, or leave the field out"
		switch {
		case each != nil && (holdsText(each.Source) || bytes.HasPrefix(each.Expected, []byte(`"`))):
		case each == nil || each.Expected != nil:
			return badField(fmt.Sprintf("cases[%d].expected_stdout", i), "it is null, %s", remedy)
		case each.Source != nil:
			return badField(fmt.Sprintf("cases[%d].expected_source", i), "it is null or empty, %s", remedy)
		}
	}
	return nil
}

func holdsText(value json.RawMessage) bool { return len(value) > len(`""`) && value[0] == '"' }

// inherit takes from base what was set aside while decoding. Fields that exclude each other go together.
func (j *Job) inherit(base Job) {
	if j.Code == unsetText {
		if j.Code = ""; j.Command == nil {
			j.Code, j.Command = base.Code, base.Command
		}
	}
	if j.Stdin == unsetText {
		if j.Stdin = ""; j.StdinBase64 == nil {
			j.Stdin, j.StdinBase64 = base.Stdin, base.StdinBase64
		}
	}
	if j.Files == nil {
		j.Files = base.Files
	}
	if j.Secrets == nil {
		j.Secrets = base.Secrets
	}
	if j.Mounts == nil {
		j.Mounts = base.Mounts
	}
	if j.Cases == nil {
		j.Cases = base.Cases
	}
	j.Checker, j.Interactor = cmp.Or(j.Checker, base.Checker), cmp.Or(j.Interactor, base.Interactor)
}

func settle[T int | float64](number *T, field string) error {
	switch *number {
	case 0:
		return badField(field, "%v", errZero)
	case unset:
		*number = 0
	}
	return nil
}

// identify reads the ID and SessionID of a Job that is refused, as far as its JSON is sound.
func identify(data []byte) Job {
	var j Job
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.UseNumber()
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return j
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			break
		}
		var target any = new(ignored)
		switch key {
		case "id":
			target = &j.ID
		case "session_id":
			target = &j.SessionID
		}
		if decoder.Decode(target) != nil {
			break
		}
	}
	if !isID(j.ID) {
		j.ID = nil
	}
	return j
}

type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }
