package footprint

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

const constant = "this text lies in the program's read-only data"

var variable = 1

func covered(address uintptr) bool {
	return slices.ContainsFunc(unmodified(), func(m mapping) bool { return m.start <= address && address < m.end })
}

func TestOnlyWhatEqualsTheFileIsUnmapped(t *testing.T) {
	variable++
	if !covered(reflect.ValueOf(shrink).Pointer()) || covered(uintptr(unsafe.Pointer(&variable))) {
		t.Errorf("want the code and no variable: %x", unmodified())
	}

	// This is how a debugger writes to a read-only page.
	memory, err := os.OpenFile("/proc/self/mem", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer memory.Close()
	address := int64(uintptr(unsafe.Pointer(unsafe.StringData(constant))))
	if _, err := memory.WriteAt([]byte("T"), address); err != nil {
		t.Skipf("the kernel lets nobody write to a read-only page: %v", err)
	}
	shrink()
	if now := strings.Clone(constant); now[0] != 'T' || variable != 2 {
		t.Errorf("a write was undone: %q, %d", now, variable)
	}
}
