package guest

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAProcessThatStaysIsNotTakenForGone(t *testing.T) {
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(self)
	if err := awaitExit(self, time.Millisecond); !errors.Is(err, ErrBroken) {
		t.Errorf("got %v", err)
	}
}
