package seccomp

import (
	"errors"
	"os"
	"testing"

	"github.com/hutch/hutch/seccomp/internal/program"
)

// FuzzLoad holds that a file is refused, or else compiles and means the same once it is written out and read again.
func FuzzLoad(f *testing.F) {
	for file := range badFiles() {
		f.Add([]byte(file))
	}
	f.Add(must(os.ReadFile(dockerFile())))
	f.Add(must(must(Load("default", "")).MarshalJSON()))
	f.Add([]byte(withArg(`{"index": 0, "op": "SCMP_CMP_GE", "value": 9}, {"index": 1, "op": "SCMP_CMP_MASKED_EQ", "value": 15, "valueTwo": 2}`)))
	f.Add([]byte(`{"defaultAction": "SCMP_ACT_KILL", "syscalls": [{"name": "read", "action": "SCMP_ACT_ERRNO", "errnoRet": 0}]}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		profile, err := parse("fuzzed", file, "java")
		if err != nil {
			return
		}
		if _, err := profile.Compile(Options{ForbidSetID: true}); errors.Is(err, program.ErrTooLong) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		again, err := parse("written", must(profile.MarshalJSON()), "")
		if err != nil {
			t.Fatal(err)
		}
		if differences := Diff(profile, again); len(differences) > 0 {
			t.Errorf("written out and read again, it differs: %+v", differences)
		}
	})
}
