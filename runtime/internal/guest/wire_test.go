package guest

import (
	"encoding/binary"
	"os"
	"testing"
)

func message(fields ...int32) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, fields)
	return data
}

// await has a stand-in for the guest send these messages, each with a descriptor, and then die.
func await(t *testing.T, messages ...[]byte) (Exit, error) {
	t.Helper()
	ours, theirs, err := NewSocket()
	if err != nil {
		t.Fatal(err)
	}
	inside := &Socket{file: theirs}
	if inside.raw, err = theirs.SyscallConn(); err != nil {
		t.Fatal(err)
	}
	for _, each := range messages {
		if err := inside.send(each, []*os.File{os.Stdin}); err != nil {
			t.Fatal(err)
		}
	}
	_ = theirs.Close()
	process, err := Await(ours)
	if err != nil {
		return Exit{}, err
	}
	<-process.Exited
	if process.Listener != nil {
		_ = process.Listener.Close()
	}
	return process.Exit, process.Exit.Err
}

func openDescriptors(t *testing.T) int {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func FuzzAwait(f *testing.F) {
	ready, exited := message(eventReady, 0, 0), message(eventExited, 7<<8, 0)
	f.Add(ready, exited, []byte{})
	f.Add(ready, ready, exited)
	f.Add(message(eventFailed, 2, 6), message(eventFailed, 2, 6), message(eventFailed, 2, 6))
	f.Add(ready, make([]byte, 4096), exited)
	f.Add([]byte("x"), message(9, 0, 0), []byte{})
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		if len(first)+len(second)+len(third) > 32<<10 {
			t.Skip("more than the socket holds")
		}
		_, _ = await(t) // The first use opens the poller's descriptors.
		before := openDescriptors(t)
		exit, err := await(t, first, second, third)
		reported := false
		for _, each := range [][]byte{first, second, third} {
			reported = reported || len(each) == eventSize && string(each[:8]) == string(message(eventExited, int32(exit.Status)))
		}
		if err == nil && !reported {
			t.Errorf("the status %v was never sent", exit.Status)
		}
		if after := openDescriptors(t); after > before {
			t.Errorf("%d descriptors are open, and %d were before", after, before)
		}
	})
}

func TestAwaitTakesAnHonestReportAndRefusesOthers(t *testing.T) {
	ready, exited := message(eventReady, 0, 0), message(eventExited, 7<<8, 0)
	if exit, err := await(t, ready, exited); err != nil || exit.Status.ExitStatus() != 7 {
		t.Errorf("got %+v, %v", exit, err)
	}
	for name, messages := range map[string][][]byte{
		"nothing":   {},
		"no exit":   {ready},
		"two ready": {ready, ready, exited},
		"too long":  {ready, append(exited, 0)},
		"unknown":   {ready, message(9, 0, 0)},
	} {
		if exit, err := await(t, messages...); err == nil {
			t.Errorf("%s: got %+v", name, exit)
		}
	}
}
