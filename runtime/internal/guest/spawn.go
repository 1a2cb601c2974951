package guest

// #include "wire.h"
import "C"

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Confinement is what holds a phase's first process, and all that it starts.
type Confinement struct {
	UID, GID int
	// Stack is the limit on the main thread's, or 0 for the guest's own.
	Stack        int64
	Capabilities uint64
	// Filter is an array of sock_filter.
	Filter []byte
	// Cgroups are open files to which the process writes "0" to join.
	Cgroups []*os.File
}

// Command is a phase's first process.
type Command struct {
	Confinement
	Argv, Env []string
	Workdir   string
	// Streams become descriptors 0 to 4. No more fit below those that the guest receives.
	Streams []*os.File
	// NoListener is for a filter that children will add their own to: a chain of filters has one listener.
	NoListener bool
}

// Process is a phase's first process.
type Process struct {
	// PID is as on the host, and 0 if the process ended before it was confined.
	PID int
	// Listener receives the filter's notifications. The caller closes it. It is nil when PID is 0.
	Listener *os.File
	// Exit holds its meaning once Exited is closed.
	Exit   Exit
	Exited chan struct{}
	events *Socket
}

// Exit is how a process ended.
type Exit struct {
	Status syscall.WaitStatus
	// PeakResident is the most memory that it, or any one process that it waited for, had in use.
	PeakResident int64
	// NotRun is why exec failed, and NoWorkdir why the working directory could not be entered.
	NotRun, NoWorkdir syscall.Errno
	// Err is set when the sandbox broke, so that nothing is known.
	Err error
}

// Spawn starts a process, and returns once it is confined.
func (g *Guest) Spawn(command Command) (*Process, error) {
	var pass [16]byte
	_, _ = rand.Read(pass[:])
	filter := append(passRule(pass), command.Filter...)
	header := C.struct_spawn_request{
		capabilities:  C.uint64_t(command.Capabilities),
		pass:          [2]C.uint64_t{C.uint64_t(binary.NativeEndian.Uint64(pass[:])), C.uint64_t(binary.NativeEndian.Uint64(pass[8:]))},
		stack:         C.uint64_t(command.Stack),
		uid:           C.uint32_t(command.UID),
		gid:           C.uint32_t(command.GID),
		streams:       C.uint32_t(len(command.Streams)),
		filter_length: C.uint32_t(len(filter) / unix.SizeofSockFilter),
		argc:          C.uint32_t(len(command.Argv)),
		envc:          C.uint32_t(len(command.Env)),
	}
	if !command.NoListener {
		header.wants_listener = 1
	}
	details := slices.Concat(unsafe.Slice((*byte)(unsafe.Pointer(&header)), C.sizeof_struct_spawn_request), filter)
	details = appendStrings(details, slices.Concat([]string{command.Workdir}, command.Argv, command.Env)...)
	events, err := g.request(C.REQUEST_SPAWN, details, slices.Concat(command.Streams, command.Cgroups))
	if err != nil {
		return nil, err
	}
	return Await(events)
}

// passRule goes before a filter. It allows the guest's last calls, whatever the profile says, when their unused
// arguments hold a random pass. So a profile can deny execve, and the job cannot follow: exec wipes the pass.
func passRule(pass [16]byte) []byte {
	const (
		load, jumpIfEqual                        = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		numberOffset, archOffset, fourthArgument = 0, 4, 40
		length                                   = 16
	)
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	var rule []unix.SockFilter
	require := func(value uint32) {
		rule = append(rule, unix.SockFilter{Code: jumpIfEqual, K: value, Jf: uint8(length - len(rule) - 1)})
	}
	rule = append(rule, unix.SockFilter{Code: load, K: archOffset})
	require(arch)
	rule = append(rule, unix.SockFilter{Code: load, K: numberOffset},
		unix.SockFilter{Code: jumpIfEqual, K: unix.SYS_SENDMSG, Jt: 3},
		unix.SockFilter{Code: jumpIfEqual, K: unix.SYS_RECVMSG, Jt: 2},
		unix.SockFilter{Code: jumpIfEqual, K: unix.SYS_EXECVE, Jt: 1})
	require(unix.SYS_EXIT_GROUP)
	for offset := 0; offset < len(pass); offset += 4 {
		rule = append(rule, unix.SockFilter{Code: load, K: uint32(fourthArgument + offset)})
		require(binary.NativeEndian.Uint32(pass[offset:]))
	}
	rule = append(rule, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	return unsafe.Slice((*byte)(unsafe.Pointer(&rule[0])), len(rule)*unix.SizeofSockFilter)
}

// Await follows a process that reports on events, and returns once it is confined or has ended. It takes the socket.
func Await(events *Socket) (*Process, error) {
	process := &Process{Exited: make(chan struct{}), events: events}
	first, err := events.receive(time.Now().Add(answerTime))
	if err == nil && first.kind == eventReady && first.file == nil && first.value > 0 {
		first.file, err = takeListener(events, first)
	}
	if err == nil && first.kind == eventReady {
		process.PID, process.Listener = first.sender, first.file
		go process.follow()
		return process, nil
	}
	if err == nil {
		var ended bool
		if ended, err = process.record(first); err == nil && !ended {
			go process.follow()
			return process, nil
		}
	}
	_ = events.Close()
	if err != nil {
		return nil, err
	}
	close(process.Exited)
	return process, nil
}

// takeListener fetches a listener that its process could not pass, and lets that go on.
func takeListener(events *Socket, ready event) (*os.File, error) {
	listener, err := takeDescriptor(ready)
	if err != nil {
		return nil, fmt.Errorf("take a phase's seccomp listener, since other jobs hold too many descriptors in flight: %w", err)
	}
	if err := events.Send([]byte{1}, nil); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// takeDescriptor fetches the descriptor whose number an event holds from the process that sent it.
func takeDescriptor(e event) (*os.File, error) {
	pidfd, err := unix.PidfdOpen(e.sender, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(pidfd)
	fd, err := unix.PidfdGetfd(pidfd, int(e.value), 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_getfd", err)
	}
	return os.NewFile(uintptr(fd), "descriptor from the sandbox"), nil
}

// Send sends a message to a process that waits on its event socket.
func (p *Process) Send(message []byte, files []*os.File) error { return p.events.Send(message, files) }

// Forget stops waiting for the exit.
func (p *Process) Forget() { _ = p.events.Close() }

func (p *Process) follow() {
	defer close(p.Exited)
	defer p.Forget()
	// At most a failure and then the exit.
	for range 2 {
		e, err := p.events.receive(time.Time{})
		ended := false
		if err == nil {
			ended, err = p.record(e)
		}
		if p.Exit.Err = err; ended || err != nil {
			return
		}
	}
	p.Exit.Err = errors.New("the sandbox did not report how the program ended")
}

func (p *Process) record(e event) (ended bool, err error) {
	e.discard()
	cause := syscall.Errno(e.value)
	switch {
	case e.kind == eventExited:
		p.Exit.Status, p.Exit.PeakResident = syscall.WaitStatus(e.value), int64(e.stage)<<10
		return true, nil
	case e.kind != eventFailed:
		return false, errors.New("the sandbox reported one start twice")
	case e.stage == C.STAGE_EXEC:
		p.Exit.NotRun = cause
	case e.stage == C.STAGE_WORKDIR:
		p.Exit.NoWorkdir = cause
	default:
		return false, fmt.Errorf("start a process in the sandbox: %s: %w", stageName(e.stage), cause)
	}
	return false, nil
}

func stageName(stage int32) string {
	switch stage {
	case C.STAGE_CGROUP:
		return "join its cgroup"
	case C.STAGE_STREAMS:
		return "connect its streams"
	case C.STAGE_IDS:
		return "drop its privileges"
	case C.STAGE_FILTER:
		return "load its seccomp filter"
	}
	return "fork"
}
