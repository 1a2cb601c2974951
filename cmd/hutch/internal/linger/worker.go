package linger

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// mostCallBytes bounds the variables and arguments of all a worker's calls: the C library never frees what setenv gets.
const mostCallBytes = 64 << 20

// A Handler runs calls. It has the whole process to itself during each.
type Handler interface {
	// Handle runs the command line in os.Args, and returns its exit code.
	Handle(context.Context, *Call) int
	// Tidy follows a call, once its caller has gone on.
	Tidy()
	Close()
}

type worker struct {
	handler Handler
	slot    slot
	calls   *net.UnixListener
	// own is what the process has between calls.
	own       surroundings
	idle      time.Duration
	callBytes int
	retire    func()

	mutex  sync.Mutex
	status Status
}

// Serve is all that a process does which was started in [Mode]. The process must exit when it returns.
func Serve(ctx context.Context, handler Handler) error {
	if len(os.Args) != 4 {
		return errors.New("a worker is started by \"hutch run --linger\"")
	}
	idle, badTime := time.ParseDuration(os.Args[3])
	calls, noCalls := inheritListener(callsFD)
	control, noControl := inheritListener(controlFD)
	own, noStreams := ownSurroundings()
	if err := errors.Join(badTime, noCalls, noControl, noStreams, closeOnExec()); err != nil {
		return err
	}
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0) // or ps would show "exe"
	w := &worker{handler: handler, slot: slot{os.NewFile(slotFD, os.Args[2])}, calls: calls, own: own, idle: idle}
	w.status = Status{PID: os.Getpid(), State: Idle, ExpiresAt: time.Now().Add(idle)}
	w.retire = sync.OnceFunc(func() {
		w.stopListening()
		handler.Close()
		w.slot.remove()
	})
	defer w.retire()
	defer context.AfterFunc(ctx, w.stopListening)()
	go w.answer(control)
	for {
		_ = calls.SetDeadline(w.status.ExpiresAt)
		conn, err := calls.AcceptUnix()
		if err != nil || w.serve(ctx, conn) {
			return nil // It has idled long enough, was stopped, or has had its last call.
		}
		_ = conn.Close()
		handler.Tidy()
	}
}

func inheritListener(fd uintptr) (*net.UnixListener, error) {
	file := os.NewFile(fd, "socket")
	defer file.Close()
	listener, err := net.FileListener(file)
	inherited, _ := listener.(*net.UnixListener)
	return inherited, err
}

// stopListening lets the present call finish. One that waits is hung up on, and runs by itself.
func (w *worker) stopListening() {
	_ = os.Remove(w.slot.address(callSocket))
	_ = w.calls.Close()
}

// serve reports whether the worker must exit, which is then what hangs up.
func (w *worker) serve(ctx context.Context, conn *net.UnixConn) (last bool) {
	if !isOwnUser(conn) {
		return false
	} else if isMoreConfinedThanPeer(conn) {
		w.retire() // It would keep every later call from finding a worker.
		return true
	}
	call, err := receiveCall(conn)
	if err != nil {
		return false
	}
	call.onTake = func(idle time.Duration) {
		w.idle = idle
		w.update(func(s *Status) { s.State, s.ExpiresAt = Busy, time.Time{}; s.Calls++ })
	}
	answer := reply{Kind: replyDeclined}
	if call.enter() == nil {
		answer = call.run(ctx, w.handler)
	}
	w.callBytes += call.size
	if last = errors.Join(call.close(), w.own.restore(call)) != nil || call.last || w.callBytes > mostCallBytes; last {
		w.retire()
	} else if call.taken {
		w.update(func(s *Status) { s.State, s.ExpiresAt = Idle, time.Now().Add(w.idle) })
	}
	_ = call.send(answer) // A caller that has gone needs none.
	if last {
		keepOpen(conn)
	}
	return last
}

// keepOpen leaves a connection to be closed by the end of the process, and not by the collector.
func keepOpen(conn *net.UnixConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	}
}

func (w *worker) update(change func(*Status)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change(&w.status)
}

// answer tells each connection the Status. After stopRequest, the connection lasts as long as the worker.
func (w *worker) answer(control *net.UnixListener) {
	for {
		conn, err := control.AcceptUnix()
		if err != nil {
			w.stopListening()
			return
		}
		go func() {
			defer conn.Close()
			if !isOwnUser(conn) {
				return
			}
			w.update(func(s *Status) { _ = json.NewEncoder(conn).Encode(report{controlVersion, *s}) })
			if asked, _ := io.ReadAll(io.LimitReader(conn, int64(len(stopRequest)))); string(asked) == stopRequest {
				keepOpen(conn)
				w.stopListening()
			}
		}()
	}
}
