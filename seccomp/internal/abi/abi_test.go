package abi

import (
	"math/rand/v2"
	"testing"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

func TestRecentCallsHaveTheKernelsNumbers(t *testing.T) {
	for number, name := range map[int]string{
		unix.SYS_SET_MEMPOLICY_HOME_NODE: "set_mempolicy_home_node", unix.SYS_CACHESTAT: "cachestat", unix.SYS_FCHMODAT2: "fchmodat2",
		unix.SYS_MSEAL: "mseal", unix.SYS_OPEN_TREE_ATTR: "open_tree_attr", unix.SYS_RSEQ_SLICE_YIELD: "rseq_slice_yield",
	} {
		for _, arch := range []libseccomp.ScmpArch{libseccomp.ArchAMD64, libseccomp.ArchARM64} {
			if got := CallsOf(arch)[number]; got != name {
				t.Errorf("call %d on %v is %q, not %q", number, arch, got, name)
			}
		}
	}
}

func TestRecentCallsAgreeWithLibseccomp(t *testing.T) {
	for number := firstRecent; number < len(Calls()); number++ {
		if name, err := libseccomp.ScmpSyscall(number).GetName(); err == nil && name != Calls()[number] {
			t.Errorf("call %d is %q, not %q", number, name, Calls()[number])
		}
	}
}

// Denials are counted by name, so this bounds the memory that a flood of them can take.
func TestNamesAreFew(t *testing.T) {
	random, names := rand.New(rand.NewPCG(1, 4)), map[string]bool{}
	for _, arch := range []uint32{Native(), unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_ARM, 7} {
		for range 2000 {
			name, _ := Name(arch, int32(random.Uint32()))
			names[name] = true
		}
	}
	if len(names) > 4 {
		t.Errorf("numbers that no call has gave the names %v", names)
	}
	if name, native := Name(unix.AUDIT_ARCH_I386, 102); name != "i386:socketcall" || native {
		t.Errorf("got %q, %t", name, native)
	}
}
