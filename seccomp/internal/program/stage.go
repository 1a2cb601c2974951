package program

import (
	"encoding/binary"
	"io"
	"os"
	"slices"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

const (
	// undecided is the data of the trace action that stands for "go on to the next stage" until the stages are linked.
	undecided = 0x7fff
	// longestRun keeps the jumps within one call's rules short enough for BPF's eight bits.
	longestRun = 12
	// A stage with more calls than longestChain is a binary tree. libseccomp up to 2.5.4 gets an empty tree wrong.
	longestChain, binaryTree = 32, 2
)

// A stage holds rules that do not overlap, by the number of their call.
type stage struct {
	rules [][]rule.Rule
	// rest, in the last stage, is the action of whatever is still undecided.
	rest *rule.Action
}

// deal spreads each call's rules over stages, in order. The calls that simply get the commonest action are left out:
// every sandbox loads the program, and the kernel's work grows with its length.
func deal(table rule.Table) []stage {
	calls := abi.Calls()
	inEffect := make([][]rule.Rule, len(calls))
	for number, name := range calls {
		if name != "" {
			inEffect[number] = table.InEffect(name)
		}
	}
	common := commonest(inEffect)
	var stages []stage
	for number, rules := range inEffect {
		if len(rules) > 0 && rules[len(rules)-1].Action == common {
			rules = rules[:len(rules)-1]
		}
		for depth := 0; len(rules) > 0; depth++ {
			if depth == len(stages) {
				stages = append(stages, stage{rules: make([][]rule.Rule, len(calls))})
			}
			n := disjointRun(rules)
			stages[depth].rules[number], rules = rules[:n], rules[n:]
		}
	}
	if len(stages) == 0 {
		stages = append(stages, stage{})
	}
	stages[len(stages)-1].rest = &common
	return stages
}

func commonest(calls [][]rule.Rule) rule.Action {
	counts := map[rule.Action]int{}
	var best rule.Action
	for _, rules := range calls {
		if len(rules) == 1 {
			action := rules[0].Action
			if counts[action]++; counts[action] > counts[best] {
				best = action
			}
		}
	}
	return best
}

// disjointRun counts the leading rules that compare the same bits for equality, of which no two can match one call.
func disjointRun(rules []rule.Rule) int {
	sameBits := func(a, b rule.Condition) bool {
		return a.Op == rule.Equal && b.Op == rule.Equal && a.Index == b.Index && a.Mask == b.Mask
	}
	n := 1
	for n < min(len(rules), longestRun) && slices.EqualFunc(rules[0].When, rules[n].When, sameBits) {
		n++
	}
	return n
}

func (s Source) compileStage(st stage) ([]unix.SockFilter, error) {
	rest := libseccomp.ActTrace.SetReturnCode(undecided)
	if st.rest != nil {
		rest = s.action(*st.rest)
	}
	filter, err := libseccomp.NewFilter(rest)
	if err != nil {
		return nil, err
	}
	defer filter.Release()
	if err := filter.SetBadArchAction(s.action(rule.Denied)); err != nil {
		return nil, err
	}
	decided := map[int]bool{}
	for number, rules := range st.rules {
		for _, r := range rules {
			if s.action(r.Action) == rest {
				continue // libseccomp refuses a rule that changes nothing.
			}
			if err := filter.AddRuleConditionalExact(libseccomp.ScmpSyscall(number), s.action(r.Action), conditions(r)); err != nil {
				return nil, err
			}
			decided[number] = true
		}
	}
	// To load a filter, the kernel runs it for every call's number.
	if len(decided) > longestChain {
		_ = filter.SetOptimize(binaryTree) // An older libseccomp makes a chain, which decides the same.
	}
	return export(filter)
}

func (s Source) action(action rule.Action) libseccomp.ScmpAction {
	switch action.Kind {
	case rule.Allow:
		return libseccomp.ActAllow
	case rule.Decline:
		return libseccomp.ActErrno.SetReturnCode(int16(action.Errno))
	case rule.Kill:
		return libseccomp.ActKillProcess
	case rule.Trap:
		return libseccomp.ActTrap
	case rule.Deny:
	}
	if s.Unwatched {
		return libseccomp.ActTrace
	}
	return libseccomp.ActNotify
}

func conditions(r rule.Rule) []libseccomp.ScmpCondition {
	ops := [...]libseccomp.ScmpCompareOp{
		rule.Equal: libseccomp.CompareMaskedEqual, rule.NotEqual: libseccomp.CompareNotEqual,
		rule.Less: libseccomp.CompareLess, rule.LessOrEqual: libseccomp.CompareLessOrEqual,
		rule.Greater: libseccomp.CompareGreater, rule.GreaterOrEqual: libseccomp.CompareGreaterEqual,
	}
	var all []libseccomp.ScmpCondition
	for _, c := range r.When {
		condition := libseccomp.ScmpCondition{Argument: uint(c.Index), Op: ops[c.Op], Operand1: c.Value}
		if c.Op == rule.Equal {
			condition.Operand1, condition.Operand2 = c.Mask, c.Value
		}
		all = append(all, condition)
	}
	return all
}

// export goes through a file in memory, since libseccomp before 2.6 writes BPF nowhere else.
func export(filter *libseccomp.ScmpFilter) ([]unix.SockFilter, error) {
	fd, err := unix.MemfdCreate("seccomp", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "seccomp")
	defer file.Close()
	if err := filter.ExportBPF(file); err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	code := make([]unix.SockFilter, size/unix.SizeofSockFilter)
	return code, binary.Read(io.NewSectionReader(file, 0, size), binary.NativeEndian, code)
}
