package judge0

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

var errNotText = errors.New("some attributes for this submission cannot be converted to UTF-8, use base64_encoded=true query parameter")

// A view is how a request wants submissions shown.
type view struct {
	fields  []string
	encoded bool
}

// content is a field that base64_encoded applies to.
type content string

func readView(p params) (view, error) {
	all := submission{verdict: verdict{status: inQueue}}.attributes()
	v := view{fields: strings.FieldsFunc(p.text("fields"), func(r rune) bool { return r == ',' || r == ' ' }), encoded: p.isTrue("base64_encoded")}
	isValid := func(name string) bool { _, known := all[name]; return known || name == "*" }
	switch invalid := slices.DeleteFunc(slices.Clone(v.fields), isValid); {
	case len(invalid) > 0:
		return v, job.Invalid("bad_field", "invalid fields: [%.500s]", strings.Join(invalid, ", "))
	case len(v.fields) == 0:
		v.fields = strings.Fields("token time memory stdout stderr compile_output message status")
	case slices.Contains(v.fields, "*"):
		v.fields = slices.Collect(maps.Keys(all))
	}
	v.fields = slices.Compact(slices.Sorted(slices.Values(v.fields)))
	return v, nil
}

func (h *handler) render(ctx context.Context, s submission, v view) (object, error) {
	all, shown := s.attributes(), object{}
	for _, name := range v.fields {
		text, isContent := all[name].(content)
		switch {
		case name == "language":
			title, _ := h.titleOf(ctx, languageOf(s.languageID)) // If that is not installed, the submission's message says so.
			shown[name] = object{"id": s.languageID, "name": title}
		case isContent && (v.encoded || name == "additional_files"):
			shown[name] = base64.StdEncoding.EncodeToString([]byte(text))
		case isContent && !utf8.ValidString(string(text)):
			return nil, errNotText
		default:
			shown[name] = all[name]
		}
	}
	return shown, nil
}

// attributes has every field, with nil for what is not known. Judge0 writes decimals as strings, and its SDK fails
// on a field that it does not know.
func (s submission) attributes() object {
	given := func(text *string) any {
		if text == nil {
			return nil
		}
		return content(*text)
	}
	stamp := func(t time.Time) any {
		if t.IsZero() {
			return nil
		}
		return t.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	all := settingsOf(s.limits)
	for _, name := range []string{"cpu_time_limit", "wall_time_limit"} {
		all[name] = strconv.FormatFloat(all[name].(float64), 'f', -1, 64)
	}
	maps.Copy(all, object{
		"token": s.token, "language_id": s.languageID, "language": nil, "status_id": s.status, "status": s.status.describe(),
		"source_code": given(s.source), "stdin": given(s.stdin), "expected_output": given(s.expected), "additional_files": given(s.zipped),
		"compiler_options": orNil(s.compilerOptions), "command_line_arguments": orNil(s.arguments), "number_of_runs": s.runs, "cpu_extra_time": "0",
		"redirect_stderr_to_stdout": s.mergeStderr, "enable_network": s.network, "callback_url": nil,
		"enable_per_process_and_thread_time_limit": false, "enable_per_process_and_thread_memory_limit": false,
		"created_at": stamp(s.created), "finished_at": stamp(s.finished),
		"message": orNil(content(s.message)), "compile_output": orNil(content(s.compileOutput)),
		"stdout": nil, "stderr": nil, "time": nil, "wall_time": nil, "memory": nil, "exit_code": nil, "exit_signal": nil,
	})
	if run := s.run; run != nil {
		maps.Copy(all, object{
			"stdout": orNil(content(run.Stdout)), "stderr": orNil(content(run.Stderr)), "exit_code": run.Code, "exit_signal": orNil(int(run.Signal)),
			"time": fmt.Sprintf("%.3f", run.CPUMS/1000), "wall_time": fmt.Sprintf("%.3f", run.WallMS/1000), "memory": run.PeakMemoryBytes / int64(kilobyte),
		})
	}
	return all
}

func orNil[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}
