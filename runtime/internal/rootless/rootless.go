// Package rootless makes an ordinary user's hutch root of a user namespace, where id 0 is the user and their
// subordinate ids follow from 1. From there on, the rest of hutch works much as it does for root.
package rootless

/*
#cgo CFLAGS: -Wall -O2
#include "enter.h"
*/
import "C"

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/hutch/hutch/internal/host"
)

// Enter starts the program afresh inside the namespace, as the same process. It returns in the new start, or at once
// for root. What went wrong is kept in host.NamespaceError, since some commands work all the same.
func Enter() {
	switch {
	case os.Getenv(C.UID_COMMAND_VARIABLE) != "":
		// Children are born inside, and must not enter again.
		_ = os.Unsetenv(C.UID_COMMAND_VARIABLE)
		_ = os.Unsetenv(C.GID_COMMAND_VARIABLE)
		host.NamespaceError = entryError()
	case os.Geteuid() != 0:
		host.NamespaceError = restart()
	}
}

// restart returns only if it fails.
func restart() error {
	name := host.UserName()
	uids, err := mapCommand(subordinateUIDs, name, os.Geteuid())
	if err != nil {
		return err
	}
	gids, err := mapCommand(subordinateGIDs, name, os.Getegid())
	if err != nil {
		return err
	}
	// The new entries go first, where they win over any that were inherited.
	environment := append([]string{
		C.UID_COMMAND_VARIABLE + "=" + uids,
		C.GID_COMMAND_VARIABLE + "=" + gids,
		host.OuterUIDVariable + "=" + strconv.Itoa(os.Geteuid()),
	}, os.Environ()...)
	return fmt.Errorf("start again in a user namespace: %w", syscall.Exec("/proc/self/exe", os.Args, environment))
}

func entryError() error {
	entry := &C.hutch_entry
	cause := syscall.Errno(entry.error)
	switch entry.outcome {
	case C.ENTERED:
		return nil
	case C.FAILED_FORK:
		return fmt.Errorf("start newuidmap and newgidmap: %w", cause)
	case C.FAILED_MAPPING:
		return explainMapping(C.GoString(&entry.complaint[0]))
	default:
		return ExplainRefusal(cause)
	}
}
