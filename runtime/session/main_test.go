package session_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/hutch/hutch/internal/testbed"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	m.Run()
}

// newSession starts a real one in a home of its own, which ends with the test.
func newSession(t *testing.T, j job.Job) *session.Session {
	t.Helper()
	t.Parallel()
	testbed.NeedRoot(t)
	home, err := testbed.NewHome()
	check(t, err)
	t.Cleanup(func() { check(t, home.Remove()) })
	check(t, home.ShareImages())
	j.Limits.Timeout, j.Limits.Disk = job.Duration(4*time.Minute), 64<<20
	s, result, err := session.Create(t.Context(), j, 30*time.Minute, sandbox.Options{Home: home.Dir})
	if s == nil {
		t.Fatal(err, result.Message)
	}
	t.Cleanup(func() { check(t, errors.Join(s.Remove(context.Background()), s.Close())) })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectReason(t *testing.T, err error, reason string) {
	t.Helper()
	if refusal, ok := errors.AsType[*job.Error](err); !ok || refusal.Reason != reason {
		t.Errorf("got %v, want the reason %s", err, reason)
	}
}
