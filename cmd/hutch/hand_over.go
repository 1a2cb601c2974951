package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// handOver executes the program hutch-VERB with the same flags.
func handOver(verb string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, args := filepath.Join(filepath.Dir(self), "hutch-"+verb), os.Args[1:]
	at := slices.Index(args, verb)
	err = syscall.Exec(program, slices.Concat([]string{program}, args[:at], args[at+1:]), os.Environ())
	return fmt.Errorf("cannot start %s: %w: install hutch-%s in the same folder as hutch", program, err, verb)
}
