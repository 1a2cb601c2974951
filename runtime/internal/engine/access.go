package engine

import (
	"time"

	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
)

// Root is the sandbox's files, which are hostile, and change while they are read.
func (s *Session) Root() inroot.Root { return s.sandbox.Files() }

// WriterAs writes as an account that a step could run as, and gives its home. With "" it is the session's.
func (s *Session) WriterAs(user string, options job.Options) (writer inputs.Writer, home string, err error) {
	a, err := s.defaults.Admit(job.Job{User: user}, options)
	if err != nil {
		return writer, "", err
	}
	account, err := s.runner.Account(a)
	return s.sandbox.Writer(account), account.Home, err
}

// Usage returns the processor time so far, and the memory and disk that are taken now.
func (s *Session) Usage() (cpu time.Duration, memory, disk int64) {
	cpu, memory = s.sandbox.Processes.Usage()
	return cpu, memory, max(s.sandbox.Spec.Disk-s.sandbox.DiskRoom(), 0)
}

// CheckInputsFit returns an error if the files are past a limit that no quota keeps.
func (s *Session) CheckInputsFit() error { return s.sandbox.CheckInputsFit() }

// Sync returns an error unless all that was written is whole on disk.
func (s *Session) Sync() error { return s.sandbox.Root.Sync() }
