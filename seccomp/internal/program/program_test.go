package program

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/builtin"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

const absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

// interpret compiles a source, and returns a function that runs the program as the kernel would.
func interpret(t *testing.T, source Source) func(arch, number uint32, args rule.Args) uint32 {
	t.Helper()
	code, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	raw := make([]bpf.RawInstruction, len(code)/unix.SizeofSockFilter)
	if _, err := binary.Decode(code, binary.NativeEndian, raw); err != nil {
		t.Fatal(err)
	}
	instructions, _ := bpf.Disassemble(raw)
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return func(arch, number uint32, args rule.Args) uint32 {
		words := []uint32{number, arch, 0, 0}
		for _, arg := range args {
			words = append(words, uint32(arg), uint32(arg>>32))
		}
		var data []byte
		for _, word := range words {
			data = binary.BigEndian.AppendUint32(data, word) // The interpreter loads words as from a packet.
		}
		verdict, err := vm.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(verdict)
	}
}

func verdict(action rule.Action) uint32 {
	return [...]uint32{
		rule.Deny: unix.SECCOMP_RET_USER_NOTIF, rule.Decline: unix.SECCOMP_RET_ERRNO | uint32(action.Errno),
		rule.Allow: unix.SECCOMP_RET_ALLOW, rule.Kill: unix.SECCOMP_RET_KILL_PROCESS, rule.Trap: unix.SECCOMP_RET_TRAP,
	}[action.Kind]
}

// nearRules returns arguments that sit on the values of the rules, or one step or one bit beside them.
func nearRules(random *rand.Rand, rules []rule.Rule) (args rule.Args) {
	for range min(len(rules), 2) {
		for _, c := range rules[random.IntN(len(rules))].When {
			args[c.Index] = c.Value
			if random.IntN(3) == 0 {
				near := []uint64{c.Value + 1, c.Value - 1, c.Value ^ 1<<random.IntN(64), c.Value + 1<<32, c.Value - 1<<32}
				args[c.Index] = near[random.IntN(len(near))]
			}
		}
	}
	return args
}

func checkAgainstTable(t *testing.T, random *rand.Rand, table rule.Table) {
	t.Helper()
	run := interpret(t, Source{Table: table})
	for number, name := range abi.Calls() {
		if name == "" {
			continue
		}
		rules := table.Calls[name]
		for range 1 + 40*len(rules)*min(1, len(slices.Concat(conditionsOf(rules)...))) {
			args := nearRules(random, rules)
			if got, want := run(abi.Native(), uint32(number), args), verdict(table.Decide(name, args)); got != want {
				t.Fatalf("%s%#x: the program returns %#x, the table %#x; rules: %+v", name, args, got, want, rules)
			}
		}
	}
}

func conditionsOf(rules []rule.Rule) (all [][]rule.Condition) {
	for _, r := range rules {
		all = append(all, r.When)
	}
	return all
}

func TestBuiltinProgramsDecideAsTheirTables(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, table := range []rule.Table{builtin.Default(), builtin.Strict(""), builtin.Strict("java"), rule.NewTable()} {
		table = builtin.Guards().Over(builtin.WithFallbacks(table))
		checkAgainstTable(t, random, table)
		checkAgainstTable(t, random, builtin.SetIDGuard().Over(table))
	}
}

func randomTable(random *rand.Rand) rule.Table {
	actions := []rule.Action{rule.Allowed, rule.Denied, rule.Absent, {Kind: rule.Kill}, {Kind: rule.Trap}}
	values := []uint64{0, 1, 2, 40, math.MaxUint32, 1 << 32, 1<<32 + 40, 5 << 32, math.MaxUint64}
	masks := []uint64{math.MaxUint64, math.MaxUint32, 0xf, 0xff << 32}
	table := rule.NewTable()
	table.Otherwise = actions[random.IntN(len(actions))]
	for _, name := range []string{"read", "socket", "ioctl", "mseal"} {
		var shape []rule.Condition
		for range random.IntN(20) {
			if shape == nil || random.IntN(4) == 0 { // Rules of one shape share a stage, so make runs of them.
				shape = nil
				for index := range uint8(3) {
					if random.IntN(3) > 0 {
						op := rule.Op(max(0, random.IntN(12)-6))
						shape = append(shape, rule.Condition{Index: index, Op: op, Mask: masks[random.IntN(len(masks))]})
					}
				}
			}
			when := slices.Clone(shape)
			for i := range when {
				when[i].Value = values[random.IntN(len(values))] & when[i].Mask
			}
			table.Add([]string{name}, rule.New(actions[random.IntN(len(actions))], when...))
		}
	}
	return table
}

func TestOverlappingRulesKeepTheirOrder(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		table := randomTable(random)
		if seed%2 == 0 { // Enough calls for a tree.
			for _, name := range abi.Calls() {
				if name != "" && random.IntN(3) == 0 {
					table.Add([]string{name}, rule.New([]rule.Action{rule.Allowed, rule.Denied, rule.Absent}[random.IntN(3)]))
				}
			}
		}
		checkAgainstTable(t, random, table)
	}
}

func TestOnlyKnownNativeCallsGetThrough(t *testing.T) {
	everything := rule.Table{Otherwise: rule.Allowed}
	for _, source := range []Source{{Table: everything}, {Table: builtin.Default()}, {Table: everything, Unwatched: true}} {
		run, denial := interpret(t, source), uint32(unix.SECCOMP_RET_USER_NOTIF)
		if source.Unwatched {
			denial = unix.SECCOMP_RET_TRACE
		}
		expect := func(arch, number, want uint32) {
			if got := run(arch, number, rule.Args{}); got != want {
				t.Errorf("architecture %#x, call %#x: got %#x, want %#x", arch, number, got, want)
			}
		}
		for number := range uint32(1024) {
			expect(unix.AUDIT_ARCH_I386, number, denial)
			expect(unix.AUDIT_ARCH_ARM, number, denial)
			if abi.Native() == unix.AUDIT_ARCH_X86_64 {
				expect(abi.Native(), abi.X32Bit|number, denial)
			}
			if int(number) >= len(abi.Calls()) || abi.Calls()[number] == "" {
				expect(abi.Native(), number, absent)
			}
			expect(abi.Native(), math.MaxUint32-number, absent)
		}
	}
}

func TestTableTooLongForTheKernel(t *testing.T) {
	table := rule.NewTable()
	for i := range uint64(1000) {
		table.Add([]string{"read"}, rule.New(rule.Allowed, rule.Condition{Op: rule.Greater, Value: 1000 - i}))
	}
	if _, err := Compile(Source{Table: table}); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v", err)
	}
}
