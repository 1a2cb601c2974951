// Package audit keeps a log of jobs, one JSON line each. It holds what ran and how it ended, and nothing that may be
// a secret: no code, arguments, input, output or values of variables.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/job"
)

const formatVersion = 1

type entry struct {
	Version   int       `json:"version"`
	Time      time.Time `json:"time"`
	UID       int       `json:"uid"`
	ID        any       `json:"id,omitempty"`
	SessionID string    `json:"session_id,omitempty"`
	// A process has two lines, and Running is set in the first.
	ProcessID string `json:"process_id,omitempty"`
	Running   bool   `json:"running,omitempty"`

	Language         string      `json:"language,omitempty"`
	CodeSHA256       string      `json:"code_sha256,omitempty"`
	CommandSHA256    string      `json:"command_sha256,omitempty"`
	SetupSHA256      string      `json:"setup_sha256,omitempty"`
	TestSHA256       string      `json:"test_sha256,omitempty"`
	CheckerSHA256    string      `json:"checker_sha256,omitempty"`
	InteractorSHA256 string      `json:"interactor_sha256,omitempty"`
	Image            string      `json:"image,omitempty"`
	User             string      `json:"user,omitempty"`
	Sudo             bool        `json:"sudo,omitempty"`
	EnvNames         []string    `json:"env_names,omitempty"`
	Sources          []string    `json:"sources,omitempty"`
	Mounts           []job.Mount `json:"mounts,omitempty"`
	AllowHosts       []string    `json:"allow_hosts,omitempty"`
	Limits           job.Limits  `json:"limits"`

	Isolation    job.Isolation   `json:"isolation,omitzero"`
	Status       job.Status      `json:"status"`
	Reason       string          `json:"reason,omitempty"`
	ExitCode     int             `json:"exit_code"`
	Signal       string          `json:"signal,omitempty"`
	Usage        job.Usage       `json:"usage"`
	Denied       []job.Denial    `json:"denied"`
	FilesChanged int             `json:"files_changed"`
	SecretUses   []job.SecretUse `json:"secret_uses,omitempty"`
}

// Append adds the job's line to the log at path. With no path it does nothing.
func Append(path string, j job.Job, r job.Result) error {
	if path == "" {
		return nil
	}
	return appendLine(path, newEntry(j, r))
}

// AppendSecretUses adds a line for the uses that came after a session's last job, if there are any.
func AppendSecretUses(path, sessionID string, uses []job.SecretUse) error {
	if path == "" || len(uses) == 0 {
		return nil
	}
	return appendLine(path, map[string]any{"version": formatVersion, "time": time.Now().UTC(), "uid": host.UID(), "session_id": sessionID, "secret_uses": uses})
}

func appendLine(path string, content any) error {
	line, err := json.Marshal(content)
	if err != nil {
		return failure(err)
	}
	return failure(write(path, append(line, '\n')))
}

// Check reports whether the log can be written, so that a job which could not be recorded is never started.
func Check(path string) error {
	if path == "" {
		return nil
	}
	return failure(write(path, nil))
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return &job.Error{Status: job.SandboxError, Reason: "audit_log", Message: fmt.Sprintf("the audit log cannot be written: %v: check --audit-log", err)}
}

// write opens the log anew each time, so that it can be rotated by renaming.
func write(path string, line []byte) error {
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := unix.Flock(int(log.Fd()), unix.LOCK_EX); err != nil {
		return errors.Join(err, log.Close())
	}
	end, seekErr := log.Seek(0, io.SeekEnd)
	written, err := log.Write(line)
	if err != nil && written > 0 && seekErr == nil {
		// Half a line, left by a full disk, would spoil the next one too.
		err = errors.Join(err, log.Truncate(end))
	}
	// A child forked at this moment shares the lock until it execs, so closing alone may not release it.
	return errors.Join(err, unix.Flock(int(log.Fd()), unix.LOCK_UN), log.Close())
}

func newEntry(j job.Job, r job.Result) entry {
	e := entry{
		Version: formatVersion, Time: time.Now().UTC(), UID: host.UID(), ID: j.ID, SessionID: j.SessionID, ProcessID: r.ProcessID, Running: r.Running,
		Language: j.Language, Image: j.Image, User: j.User, Sudo: j.Sudo, Mounts: j.Mounts, AllowHosts: j.AllowHosts, Limits: j.Limits,
		CodeSHA256: digest(j.Code), CommandSHA256: digest(j.Command...), SetupSHA256: digest(j.Setup...),
		TestSHA256: digest(j.TestCode), CheckerSHA256: digestOf(j.Checker), InteractorSHA256: digestOf(j.Interactor),
		EnvNames:  slices.Sorted(maps.Keys(j.Env)),
		Isolation: r.Isolation, Status: r.Status, Reason: r.Reason, ExitCode: r.ExitCode, Signal: r.Signal, Usage: r.Usage,
		Denied: append([]job.Denial{}, r.Denied...), FilesChanged: len(r.Files) + r.FilesOmitted, SecretUses: r.SecretUses,
	}
	for i, name := range e.EnvNames {
		e.EnvNames[i], _, _ = strings.Cut(name, "=") // a refused Job may have the value in the name
	}
	e.Sources = job.Job{Files: j.Files, Cases: j.Cases, Checker: j.Checker, Interactor: j.Interactor}.HostPaths()
	return e
}

func digestOf(p *job.Program) string {
	if p == nil {
		return ""
	}
	return digest(p.Code)
}

// digest hashes the parts with a NUL between each two.
func digest(parts ...string) string {
	text := strings.Join(parts, "\x00")
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
