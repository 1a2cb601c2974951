package policy

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

// notOfTheHost lists the text of a Job that hutch never opens on the host. Any other needs the tag "host".
var notOfTheHost = strings.Fields(`language code filename command args compile_args image stdin env workdir user setup on_denial allowed_imports allow_hosts
	files.path files.content files.workspace_ref files.mode mounts.path collect.paths collect.exclude collect.since collect.workspace
	cases.name cases.stdin cases.args cases.expected_stdout convention test_code compare session_id
	secrets.name secrets.value secrets.hosts secrets.header`)

// eachText calls visit for each field that holds text, while that field alone is set.
func eachText(v reflect.Value, path, text string, visit func(path string)) {
	defer v.SetZero()
	switch v.Kind() { //nolint:exhaustive // The others hold no text.
	case reflect.String:
		v.SetString(text)
		visit(path)
	case reflect.Map:
		visit(path)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		eachText(v.Elem(), path, text, visit)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		eachText(v.Index(0), path, text, visit)
	case reflect.Struct:
		for field, value := range v.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			eachText(value, strings.TrimPrefix(path+"."+name, "."), text, visit)
		}
	}
}

func TestEveryHostPathOfAJobIsBounded(t *testing.T) {
	var j job.Job
	rules, bounded := load(t, `{"version": 1, "paths": []}`), 0
	eachText(reflect.ValueOf(&j).Elem(), "", "/etc/passwd", func(path string) {
		if slices.Contains(notOfTheHost, strings.TrimPrefix(strings.TrimPrefix(path, "checker."), "interactor.")) {
			return
		}
		bounded++
		if _, err := CheckPaths(j, nil); err == nil || admit(rules, j) == nil {
			t.Errorf(`%s gets past --allow-path or the policy: give it the tag host:"path", or list it in notOfTheHost`, path)
		}
	})
	if bounded < 7 {
		t.Errorf("only %d fields were tried", bounded)
	}
}
