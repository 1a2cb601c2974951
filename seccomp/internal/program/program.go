// Package program turns a table of rules into the classic BPF that the kernel runs, and keeps the result on disk.
//
// libseccomp has no order among the rules of one call: where two overlap, its own sorting decides, and "allow all but
// this" cannot be said. So the rules are dealt into stages within which none overlap, libseccomp compiles each stage,
// and a call that a stage does not decide goes on to the next.
package program

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// MaxInstructions is the kernel's limit, less room for the few that the guest puts first.
const MaxInstructions = unix.BPF_MAXINSNS - 64

// ErrTooLong is a table that no kernel would load.
var ErrTooLong = errors.New("it has more rules with args than the kernel's 4096 instructions can hold: use fewer")

// Offsets in the kernel's seccomp_data.
const numberOffset, archOffset = 0, 4

// Source is everything that a program is made from.
type Source struct {
	Table rule.Table
	// Unwatched is for a process with no listener. Its denials go to a tracer that is not there, which gives ENOSYS
	// and, unlike an errno, lets a later filter's notification outrank it.
	Unwatched bool
}

// Compile returns the program as an array of sock_filter.
func Compile(source Source) ([]byte, error) {
	if abi.Native() == 0 {
		return nil, fmt.Errorf("hutch has system call tables for amd64 and arm64, not for %s", runtime.GOARCH)
	}
	code := source.entryChecks()
	for _, s := range deal(source.Table) {
		compiled, err := source.compileStage(s)
		if err != nil {
			return nil, fmt.Errorf("libseccomp: %w", err)
		}
		if code = append(code, linkToNext(compiled)...); len(code) >= MaxInstructions {
			return nil, ErrTooLong
		}
	}
	return binary.Append(nil, binary.NativeEndian, code)
}

// entryChecks denies other architectures' entry points, and answers ENOSYS for every number that hutch has no name for.
// After it, the stages need only tell known calls apart. The x32 numbers are left to libseccomp's own check.
func (s Source) entryChecks() []unix.SockFilter {
	denial := uint32(unix.SECCOMP_RET_USER_NOTIF)
	if s.Unwatched {
		denial = unix.SECCOMP_RET_TRACE
	}
	code := []unix.SockFilter{load(archOffset), jump(unix.BPF_JEQ, abi.Native(), 1, 0), ret(denial), load(numberOffset)}
	absent := func(first, last uint32) {
		code = append(code, jump(unix.BPF_JGE, first, 0, 2), jump(unix.BPF_JGT, last, 1, 0),
			ret(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)))
	}
	next := uint32(0)
	for number, name := range abi.Calls() {
		if name == "" {
			continue
		}
		if uint32(number) > next {
			absent(next, uint32(number)-1)
		}
		next = uint32(number) + 1
	}
	if abi.Native() == unix.AUDIT_ARCH_X86_64 {
		absent(next, abi.X32Bit-1)
		next = math.MaxInt32 + 1
	}
	absent(next, math.MaxUint32)
	return code
}

// linkToNext turns each undecided return of a stage into a jump past its end.
func linkToNext(code []unix.SockFilter) []unix.SockFilter {
	for i, instruction := range code {
		if instruction == ret(unix.SECCOMP_RET_TRACE|undecided) {
			code[i] = jump(unix.BPF_JA, uint32(len(code)-i-1), 0, 0)
		}
	}
	return code
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
}

func ret(value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: value}
}
