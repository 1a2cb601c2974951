package seccomp

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/notify"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// learnFrom returns what is learned from a program that makes these calls, as it is read back from its file.
func learnFrom(calls ...notify.Call) *Profile {
	w := &Watcher{filter: must(must(Load("default", "")).Compile(Options{Learn: true})), counts: map[string]int{}, used: map[use]bool{}}
	for _, call := range calls {
		w.decide(call)
	}
	return must(parse("learned.json", must(w.Learned().MarshalJSON()), ""))
}

func callOf(number int32, args ...uint64) notify.Call {
	call := notify.Call{Arch: abi.Native(), Number: number}
	copy(call.Args[:], args)
	return call
}

func randomCalls(random *rand.Rand, count int) (calls []notify.Call) {
	conditional := []int32{unix.SYS_SOCKET, unix.SYS_IOCTL, unix.SYS_CLONE, unix.SYS_PERSONALITY}
	values := []uint64{0, 1, 2, 6, 10, 16, unix.TIOCSTI, unix.CLONE_THREAD, unix.CLONE_NEWUSER, unix.IPPROTO_MPTCP}
	value := func() uint64 { return values[random.IntN(len(values))] }
	for range count {
		number := random.Int32N(int32(len(abi.Calls())))
		if random.IntN(2) == 0 {
			number = conditional[random.IntN(len(conditional))]
		}
		calls = append(calls, callOf(number, value(), value(), value()))
	}
	return calls
}

func TestMergedProfilesRunEveryRunAndNeverPassDefault(t *testing.T) {
	whole := must(Load("default", "")).guarded(Options{})
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 5))
		made := randomCalls(random, 120)
		merged := must(Merge(learnFrom(made[:60]...), learnFrom(made[60:]...)))
		if names := changed(merged, learnFrom(made...)); names != nil {
			t.Fatalf("seed %d: merging two runs and learning from one differ in %v", seed, names)
		}
		table := merged.guarded(Options{})
		for i, call := range append(made, randomCalls(random, 2000)...) {
			name := abi.Calls()[call.Number]
			got, want := table.Decide(name, call.Args), whole.Decide(name, call.Args)
			if got != want && (i < len(made) || got != rule.Denied) {
				t.Fatalf("seed %d: %s%#x: the learned profile says %v, default %v", seed, name, call.Args, got, want)
			}
		}
	}
}

func TestALearnedProfileHasOnlyWhatWasUsed(t *testing.T) {
	learned := learnFrom(callOf(unix.SYS_SOCKET, unix.AF_UNIX), callOf(unix.SYS_READ), callOf(unix.SYS_PTRACE))
	if names := changed(learnFrom(), learned); !slices.Equal(names, []string{"read", "socket"}) || learned.Explain().SocketFamilies != 1 {
		t.Errorf("it adds %v, and has for socket %q", names, describe(learned.table, "socket"))
	}
}

func TestMergeRefusesAProfileThatWasNotLearned(t *testing.T) {
	for _, file := range []string{
		`{"defaultAction": "SCMP_ACT_ALLOW"}`,
		extending("strict", allowing(`"ptrace"`)),
		`{"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [` + allowing(`"ioctl"`) + `]}`,
	} {
		if _, err := Merge(learnFrom(), must(Load(saved(t, file), ""))); err == nil || !strings.Contains(err.Error(), "was not learned") {
			t.Errorf("%s: got %v", file, err)
		}
	}
}
