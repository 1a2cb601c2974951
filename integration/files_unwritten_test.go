package integration

import (
	"fmt"
	"testing"
)

// Where the disk counts its writes, a step that wrote nothing is not scanned. None of these takes a block or an inode, so
// that only a sync shows them. The crowd has the scan run in parallel.
func TestStepsSeeWritesThatTakeNoRoom(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	id := h.session("--image", "python", "--setup", "mkdir crowd; cd crowd; seq 1000 | split -a 3 -l 1; ln xaab /tmp/outside")
	cell := func(code string) result {
		return h.run(fields{"session_id": id, "language": "python", "code": code, "limits": fields{"timeout": patience.Seconds()}})
	}
	cell(`import ctypes, mmap, os
def overwrite(path):
    before = os.stat(path)
    with open(path, 'r+') as f: f.write('x')
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
with open('crowd/xaac', 'r+b') as f: mapped = mmap.mmap(f.fileno(), 0)
mapped[0] = mapped[0]`).expect(t, want{"changes": fields{}})
	for _, write := range []struct {
		code    string
		changes fields
	}{
		{"overwrite('crowd/xaaa')", fields{"crowd/xaaa": "modified"}},
		{"overwrite('/tmp/outside')", fields{"crowd/xaab": "modified"}},
		{"mapped[0] = 65", fields{"crowd/xaac": "modified"}},
		{"mapped[0] = 66; mapped.flush()", fields{"crowd/xaac": "modified"}},
		{"mapped[0] = 67; mapped.close()", fields{"crowd/xaac": "modified"}},
		{"os.chmod('crowd/xaad', 0o600)", fields{"crowd/xaad": "modified"}},
		{"os.truncate('crowd/xaae', 1)", fields{"crowd/xaae": "modified"}},
		{"os.link('crowd/xaaf', 'crowd/link')", fields{"crowd/link": "added"}},
		{"os.rename('crowd/xaag', 'crowd/xzzz')", fields{"crowd/xaag": "deleted", "crowd/xzzz": "added"}},
	} {
		for range 2 {
			cell("pass").expect(t, want{"changes": fields{}})
		}
		t.Log(write.code)
		cell(write.code).expect(t, want{"changes": write.changes})
	}
}

// A process that outlives a step which wrote nothing still owes the next one its changes, whatever hutch writes first.
func TestAWriterOutlivesAStepThatWroteNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	g := newGate(h)
	id := h.session(append(g.flags, "--image", "base", "--setup", "echo 0 >file")...)
	step := func(script string, more ...fields) result {
		return h.run(merged(fields{"session_id": id, "command": []string{"sh", "-c", script}}, more...))
	}
	for round := 1; round <= 2; round++ {
		step("true").expect(t, want{"changes": fields{}})
		step(g.behind(fmt.Sprint("echo ", round, " 1<>file"))).expect(t, want{"changes": fields{}})
		g.open()
		step("true", withInputs(map[string]string{"input": "x"})).expect(t, want{"changes": fields{"file": "modified"}})
	}
}
