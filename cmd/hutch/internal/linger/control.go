package linger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The control socket's protocol is between any two releases.
const (
	controlVersion  = 1
	stopRequest     = "stop\n"
	controlPatience = 30 * time.Second
)

// A State is what a worker is doing.
type State string

// A worker is Busy from taking a call until its end.
const (
	Idle State = "idle"
	Busy State = "busy"
)

// Status describes one worker.
type Status struct {
	// Pool is the same for the workers that serve the same callers.
	Pool  string `json:"pool"`
	PID   int    `json:"pid"`
	State State  `json:"state"`
	Calls int    `json:"calls"`
	// ExpiresAt is zero while it is busy.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

type report struct {
	Version int `json:"version"`
	Status
}

// List describes the workers of $HUTCH_HOME, whichever binary they run.
func List(ctx context.Context) ([]Status, error) {
	all := []Status{}
	err := eachWorker(func(s slot, conn *net.UnixConn) error {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		var r report
		_ = conn.SetReadDeadline(time.Now().Add(controlPatience))
		if err := json.NewDecoder(conn).Decode(&r); errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the worker of %s does not answer: continue or kill the process that has this path among its arguments", s.Name())
		} else if err == nil { // Otherwise it has just ended.
			r.Pool, _, _ = strings.Cut(filepath.Base(s.Name()), "-")
			r.ExpiresAt = r.ExpiresAt.UTC()
			all = append(all, r.Status)
		}
		return ctx.Err()
	})
	return all, err
}

// Stop ends those workers, and returns once they have gone. One that is busy finishes its call first.
func Stop(ctx context.Context) error {
	var stopping []*net.UnixConn
	err := eachWorker(func(_ slot, conn *net.UnixConn) error {
		_, _ = io.WriteString(conn, stopRequest) // It fails for one that has just ended.
		stopping = append(stopping, conn)
		return nil
	})
	for _, conn := range stopping {
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		_, _ = io.Copy(io.Discard, conn)
		stop()
		_ = conn.Close()
	}
	return errors.Join(err, ctx.Err())
}

// eachWorker hands visit a connection to close.
func eachWorker(visit func(slot, *net.UnixConn) error) error {
	dir, err := poolDir()
	if err == nil {
		err = sweep(dir)
	}
	if err != nil {
		return err
	}
	return eachSlot(dir, func(s slot) error {
		conn, err := s.dial()
		if isNoWorker(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reach the worker of %s: %w", s.Name(), err)
		}
		return visit(s, conn)
	})
}
