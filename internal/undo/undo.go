// Package undo takes back the steps of a set-up, in reverse.
package undo

import (
	"errors"
	"slices"
)

// Stack holds the undo of each step that has succeeded.
type Stack []func() error

// Add registers the undo of a step.
func (s *Stack) Add(step func() error) { *s = append(*s, step) }

// Run undoes every step, the latest first, whatever fails. A second Run does nothing.
func (s *Stack) Run() error {
	var failures []error
	for _, step := range slices.Backward(*s) {
		failures = append(failures, step())
	}
	*s = nil
	return errors.Join(failures...)
}

// RunOnError is for defer: if the function fails it undoes every step, and adds their failures to the error.
func (s *Stack) RunOnError(err *error) {
	if *err == nil {
		return
	}
	if failure := s.Run(); failure != nil {
		*err = errors.Join(*err, failure)
	}
}
