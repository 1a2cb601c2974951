package supervisor

import (
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hutch/hutch/runtime/internal/audit"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/internal/secret"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/background"
	"github.com/hutch/hutch/runtime/session/internal/footprint"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/watch"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

// Why a supervisor ends. Only errStopped leaves the session on disk.
var (
	errExpired = errors.New("the session expired")
	errRemoved = errors.New("the session was removed")
	errStopped = errors.New("the session's supervisor was stopped")
)

type supervisor struct {
	folder store.Folder
	output *outputLog
	memory footprint.Shrinker

	// life ends with the cause for ending. over is closed once all is cleared up, and endErr is then set.
	life   *lifetime
	over   chan struct{}
	endErr error

	// turn is held by a step, and by what must come between two. Those who wait get it in order.
	turn     chan struct{}
	stepping atomic.Bool
	// replacing guards which sandbox there is, if any.
	replacing sync.Mutex
	sandbox   *sandbox
	untold    untold
	contexts  sync.Mutex
	processes *background.Table
	secrets   *secret.Set
	// settingSecret keeps the record in step with secrets.
	settingSecret sync.Mutex
	// spawned has a wire.Spawned for the id of each that runs.
	spawned  sync.Map
	watchers watch.Set
}

func newSupervisor(folder store.Folder) *supervisor {
	s := &supervisor{folder: folder, output: &outputLog{folder: folder}, over: make(chan struct{}), turn: make(chan struct{}, 1)}
	s.life, s.secrets = &lifetime{folder: folder}, &secret.Set{SessionID: folder.ID}
	s.life.Context, s.life.end = context.WithCancelCause(context.Background())
	lost := job.ErrorResult(job.Job{SessionID: folder.ID}, wire.Lost("its supervisor died"))
	s.processes = background.Open(folder.Path("processes"), lost)
	s.memory = footprint.Start()
	return s
}

func (s *supervisor) serve(listener net.Listener, launcher *os.File) (err error) {
	if s.life.alarm, err = newAlarm(func() { s.life.expireIfDue() }); err != nil {
		return err
	}
	if err := s.takeOver(); err != nil {
		return err
	}
	go func() {
		defer launcher.Close()
		_, _ = launcher.Read(make([]byte, 1)) // Nothing comes but the end.
		s.life.loseLauncher()
	}()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	var clients sync.WaitGroup
	clients.Go(func() { s.accept(listener, &clients) })
	select {
	case <-signals:
		s.life.end(errStopped)
	case <-s.life.Done():
	}
	_ = listener.Close()
	s.endErr = s.clearUp()
	close(s.over)
	clients.Wait()
	return s.endErr
}

// takeOver continues a session that had a supervisor before. Its sandbox starts when a request needs it.
func (s *supervisor) takeOver() error {
	if !s.folder.HasRecord() {
		return nil
	}
	record, err := s.folder.Load()
	if err != nil {
		return err
	}
	record.PID = os.Getpid()
	s.life.record, s.untold.stateLost = record, true
	s.secrets.Put(record.Secrets...)
	_ = s.folder.Save(record) // A full disk must not keep the owner from their files.
	s.tidy()
	return s.life.setAlarm()
}

func (s *supervisor) accept(listener net.Listener, clients *sync.WaitGroup) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // Out of descriptors, until a client leaves.
			continue
		}
		clients.Go(func() {
			s.attend(conn.(*net.UnixConn))
			s.memory.WorkDone()
		})
	}
}

func (s *supervisor) clearUp() error {
	cause := context.Cause(s.life)
	var failures []error
	s.turn <- struct{}{}
	if !errors.Is(cause, errStopped) {
		s.life.mutex.Lock()
		failures = append(failures, s.folder.Retire(errors.Is(cause, errExpired)))
		s.life.mutex.Unlock()
	}
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if s.sandbox != nil {
		failures = append(failures, s.sandbox.close(cause))
	} else {
		failures = append(failures, instance.Sweep(s.folder.Home)) // An earlier supervisor's sandbox may remain.
	}
	failures = append(failures, audit.AppendSecretUses(s.life.current().Rules.AuditLog, s.folder.ID, s.secrets.TakeUses()))
	if !errors.Is(cause, errStopped) {
		failures = append(failures, s.folder.Delete())
	}
	if errors.Is(cause, errExpired) {
		store.ForgetExpired(s.folder.Home)
	}
	return errors.Join(failures...)
}

func (s *supervisor) takeTurn(ctx context.Context) error {
	if err := s.checkAwake(); err != nil && s.stepping.Load() {
		return err // That step cannot end meanwhile.
	}
	select {
	case s.turn <- struct{}{}:
		if ctx.Err() != nil || s.life.Err() != nil {
			s.endTurn()
			return context.Canceled
		}
		return nil
	case <-ctx.Done():
		return context.Canceled
	}
}

// unlessTurnIsTaken calls do between two steps, or not at all.
func (s *supervisor) unlessTurnIsTaken(do func()) {
	select {
	case s.turn <- struct{}{}:
		defer s.endTurn()
		do()
	default:
	}
}

func (s *supervisor) endTurn() { <-s.turn }
