// Package linger keeps hutch processes, the workers, alive between calls of "hutch run" and "hutch exec".
//
// A call that finds a free worker hands itself over in caller.c, and never reaches Go. The worker takes on the call's
// arguments, variables, descriptors and working directory, and runs the command line as the caller would have, one call
// at a time. What it cannot take on is in the key of its pool (key.c). Any other call runs by itself, and then uses
// [Attempt.Leave]. The package knows nothing of sandboxes.
package linger

/*
#cgo CFLAGS: -Wall -O2
#include "wire.h"
*/
import "C"

import (
	"fmt"
	"os"
)

// Variable holds the default of --linger.
const Variable = C.LINGER_VARIABLE

const (
	runtimeVariables = C.RUNTIME_VARIABLES
	poolFolder       = C.POOL_FOLDER
	callSocket       = C.CALL_SOCKET
	mostFDs          = C.MOST_FDS

	replyReady    = C.REPLY_READY
	replyTaken    = C.REPLY_TAKEN
	replyExit     = C.REPLY_EXIT
	replyDeclined = C.REPLY_DECLINED
)

// request and reply are those of wire.h.
type (
	request struct {
		FolderDevice, FolderInode uint64
		Argc, Size, FDCount       uint64
		FDs                       [mostFDs]int32
	}
	reply struct{ Kind, Value int32 }
)

// Attempt is what became of this process's own call, which no worker ran to its end.
type Attempt struct {
	// Lost means that a worker took the call and died, so the job must not be run again.
	Lost  bool
	key   uint64
	slots int
}

// Across calls setUp, which may start the program again as the same process, and returns the first start's Attempt.
func Across(setUp func()) Attempt {
	const format = "%t %x %d"
	a := Attempt{C.hutch_attempt.lost != 0, uint64(C.hutch_attempt.key), int(C.hutch_attempt.slots)}
	if carried, ok := os.LookupEnv(C.ATTEMPT_VARIABLE); ok {
		_, _ = fmt.Sscanf(carried, format, &a.Lost, &a.key, &a.slots)
	} else if a != (Attempt{}) {
		_ = os.Setenv(C.ATTEMPT_VARIABLE, fmt.Sprintf(format, a.Lost, a.key, a.slots))
	}
	setUp()
	_ = os.Unsetenv(C.ATTEMPT_VARIABLE)
	return a
}
