package integration

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

// want describes a Result. Its status must be "ok" unless another is given.
//
//	"usage.cpu_ms": 3      the value at a dotted path, where a number indexes a list; nil for none
//	"PATH has": "text"     a string that holds the text ("PATH lacks": one that does not)
//	"PATH above": 3        a greater number ("PATH below": a smaller one)
//	"changes": {...}       every file, as relative path and kind of change
//	"denies": "name"       one of the denials
//	"stdout_hex": "00ff"   the bytes of an output that is not text
type want map[string]any

// expect fails the test unless the Result is as described.
func (r result) expect(t *testing.T, w want) {
	t.Helper()
	if err := r.mismatch(w); err != nil {
		t.Error(err)
	}
}

func (r result) mismatch(w want) error {
	if faults := r.faults(w); len(faults) > 0 {
		return fmt.Errorf("%s\nin %.3000s", strings.Join(faults, "\n"), r.raw)
	}
	return nil
}

func (r result) faults(w want) []string {
	all := want{"status": "ok"}
	maps.Copy(all, w)
	var faults []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if got, holds := r.compare(key, asJSON(all[key])); !holds {
			faults = append(faults, fmt.Sprintf("%s: want %.300s, got %.300s", key, shown(all[key]), shown(got)))
		}
	}
	return faults
}

func (r result) compare(key string, wanted any) (got any, holds bool) {
	path, relation, _ := strings.Cut(key, " ")
	got = r.at(path)
	text, isText := got.(string)
	number, isNumber := got.(float64)
	switch {
	case got == nil && wanted == nil && !isField(path):
		return "a field that is unknown", false
	case path == "denies":
		return r.Denied, slices.ContainsFunc(r.Denied, func(d job.Denial) bool { return d.Name == wanted })
	case relation == "":
		return got, reflect.DeepEqual(got, wanted)
	case relation == "has", relation == "lacks":
		return got, isText && strings.Contains(text, wanted.(string)) == (relation == "has")
	case relation == "above":
		return got, isNumber && number > wanted.(float64)
	case relation == "below":
		return got, isNumber && number < wanted.(float64)
	}
	return "a relation that is unknown", false
}

// isField keeps a misspelt path from passing as absent. The reports of hutch-agent have a few fields more than a Result.
func isField(path string) bool {
	kind := reflect.TypeFor[job.Result]()
	for key := range strings.SplitSeq(path, ".") {
		if _, err := strconv.Atoi(key); err == nil && kind.Kind() == reflect.Slice {
			kind = kind.Elem()
			continue
		}
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		if kind.Kind() != reflect.Struct {
			return false
		}
		all := reflect.VisibleFields(kind)
		at := slices.IndexFunc(all, func(f reflect.StructField) bool { return strings.HasPrefix(f.Tag.Get("json")+",", key+",") })
		if at < 0 {
			return slices.Contains([]string{"sandbox_id", "answer", "response", "trace"}, key)
		}
		kind = all[at].Type
	}
	return true
}

// at returns the JSON value at a dotted path, or nil.
func (r result) at(path string) any {
	switch {
	case path == "stdout_hex":
		return hex.EncodeToString(r.StdoutBase64)
	case path == "changes" && r.Files != nil:
		changes := map[string]any{}
		for _, file := range r.Files {
			changes[file.RelativePath] = file.Change
		}
		return changes
	}
	value := asJSON(json.RawMessage(r.raw))
	for key := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		if index, err := strconv.Atoi(key); err == nil && index < len(list) {
			value = list[index]
		} else {
			value = object[key]
		}
	}
	return value
}

// asJSON gives a value the types that decoded JSON has, so that the two compare.
func asJSON(value any) (decoded any) {
	if err := json.Unmarshal([]byte(shown(value)), &decoded); err != nil {
		panic(err)
	}
	return decoded
}

func shown(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func TestExpectationsCanFail(t *testing.T) {
	r := parseResult(t, `{"status": "ok", "stdout": "abc", "stdout_base64": "AP8=", "usage": {"cpu_ms": 2},
		"files": [{"relative_path": "a", "change": "added"}], "denied": [{"name": "ptrace"}]}`, "")
	for key, values := range map[string][2]any{
		"status":             {job.OK, job.Failed},
		"stdout":             {"abc", "ab"},
		"stdout has":         {"b", "d"},
		"stdout lacks":       {"d", "b"},
		"stdout_hex":         {"00ff", "00"},
		"usage.cpu_ms above": {1, 2},
		"usage.cpu_ms below": {3, 2},
		"files.0.change":     {"added", nil},
		"files.1.change":     {nil, "added"},
		"changes":            {fields{"a": "added"}, fields{}},
		"denies":             {"ptrace", "mount"},
	} {
		if right, wrong := r.faults(want{key: values[0]}), r.faults(want{key: values[1]}); len(right) != 0 || len(wrong) != 1 {
			t.Errorf("%s: the right value gave %q and the wrong one %q", key, right, wrong)
		}
	}
}
