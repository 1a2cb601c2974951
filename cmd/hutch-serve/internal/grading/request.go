package grading

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hutch/hutch/runtime/job"
)

// A FieldError refuses one field of a request, by the name that its protocol gives it.
type FieldError struct{ Field, Message string }

func (e *FieldError) Error() string { return strings.TrimSpace(e.Field + " " + e.Message) }

// BadField returns a FieldError, whose message goes on from the field's name.
func BadField(field, format string, args ...any) error {
	return &FieldError{field, fmt.Sprintf(format, args...)}
}

// ReadBody reads to the end, from where the server notices a client that leaves.
func ReadBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if large, is := errors.AsType[*http.MaxBytesError](err); is {
		return nil, job.Invalid("too_large", "the request is larger than %v: send less, or have the operator raise --max-body", job.Size(large.Limit))
	} else if err != nil {
		return nil, job.Invalid("bad_json", "the request did not arrive whole: %v: send it again", err)
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

// ReadJSON passes over unknown fields, as all the protocols do.
func ReadJSON(r *http.Request, into any) error {
	body, err := ReadBody(r)
	if err != nil {
		return err
	}
	return Unmarshal(body, into)
}

// Unmarshal names the field that has the wrong type.
func Unmarshal(body []byte, into any) error {
	err := json.Unmarshal(body, into)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is && wrong.Field != "" {
		return BadField(wrong.Field, "has the wrong type: it cannot be a JSON %.40s", wrong.Value)
	} else if err != nil {
		return job.Invalid("bad_json", "the body is not the JSON object that this route takes: %.200v", err)
	}
	return nil
}

// HTTPStatus returns the status for a BadRequest, given the protocol's usual one.
func HTTPStatus(refusal job.Result, usual int) int {
	if refusal.Reason == "too_large" {
		return http.StatusRequestEntityTooLarge
	}
	return usual
}

// DecodeBase64 takes lines of any length, with or without padding.
func DecodeBase64(field, text string) ([]byte, error) {
	content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "=\r\n"))
	if err != nil {
		return nil, BadField(field, "is not base64: %v", err)
	}
	return content, nil
}

// A Limit is one of a protocol's, which counts in a Unit of its own.
type Limit[T ~int64 | ~int] struct {
	Field string
	Unit  T
	// Usual holds where none is given, unless Most, the operator's ceiling, is lower.
	Usual, Least, Most T
}

// Units and the least limits that a Job can have.
const (
	Millisecond          = job.Duration(time.Millisecond)
	Second               = job.Duration(time.Second)
	LeastMemory job.Size = 8 << 20
)

// Read sets a limit from the number given, which may be nil. It never lowers what was asked for.
func (l Limit[T]) Read(into *T, given *float64) error {
	if given == nil {
		*into = min(l.Usual, l.Most)
		return nil
	}
	inUnits := func(value T) string { return strconv.FormatFloat(float64(value)/float64(l.Unit), 'f', -1, 64) }
	switch wanted := math.Round(*given * float64(l.Unit)); {
	case wanted > float64(l.Most):
		return BadField(l.Field, "must be less than or equal to %s, the configured limit", inUnits(l.Most))
	case wanted >= float64(l.Most): // Near the largest int64, converting would overflow.
		*into = l.Most
	case wanted >= float64(l.Least):
		*into = T(wanted)
	default:
		return BadField(l.Field, "must be greater than or equal to %s", inUnits(l.Least))
	}
	return nil
}

// Positive returns nil for the zero or negative number with which a protocol says "no limit".
func Positive(given *float64) *float64 {
	if given != nil && *given <= 0 {
		return nil
	}
	return given
}
