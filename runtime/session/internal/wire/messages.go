package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/hutch/hutch/runtime/job"
)

// Op is what a Request asks for.
type Op string

// The operations, with the fields of Request that each reads.
const (
	Create  Op = "create"  // Job, TTL, Idle; for a fork also Digest, Secrets, and the layer as Target
	Step    Op = "step"    // Job, Attached, and the Name of a Context
	Changes Op = "changes" // Job.Collect
	Put     Op = "put"     // Job.Files, Target
	Get     Op = "get"     // Path, Target
	Read    Op = "read"    // Path, Limit; the content comes as Stdout
	Commit  Op = "commit"  // Target
	Extend  Op = "extend"  // TTL
	SetTTL  Op = "set_ttl" // TTL
	Logs    Op = "logs"
	Tie     Op = "tie" // The session ends when this connection does.
	Remove  Op = "remove"

	Delete Op = "delete" // Path
	Rename Op = "rename" // Path, Target

	// The Target of these is a process.
	Processes  Op = "processes"
	Attach     Op = "attach"
	Output     Op = "output" // Offset
	Wait       Op = "wait"
	Signal     Op = "signal" // Number
	Send       Op = "send"
	Resize     Op = "resize" // Job.TTY
	CloseStdin Op = "close_stdin"

	SetSecret Op = "set_secret" // Secrets

	// All but the first take a Context.
	Contexts       Op = "contexts"
	CreateContext  Op = "create_context"
	RestartContext Op = "restart_context"
	RemoveContext  Op = "remove_context"

	Pause   Op = "pause"
	Resume  Op = "resume"
	Forward Op = "forward" // It answers Ready, and lasts as long as the connection.
	Dial    Op = "dial"    // Number; it answers with a Socket.

	// The Target of these is a checkpoint.
	Checkpoint       Op = "checkpoint"
	RemoveCheckpoint Op = "remove_checkpoint"
	Rollback         Op = "rollback"
	Share            Op = "share" // Sessions; the Reply has the layer as Name, and Secrets.

	// Prepare goes to a fork before Create, while its parent is at Share.
	Prepare Op = "prepare" // Job.Limits
)

// AsInput is the Target of a Put whose files are no change.
const AsInput = "input"

// Request is the first frame of a connection.
type Request struct {
	Version int          `json:"version"`
	Op      Op           `json:"op"`
	Job     job.Job      `json:"job,omitzero"`
	Rules   job.Options  `json:"rules,omitzero"`
	Streams Streams      `json:"streams,omitzero"`
	Out     string       `json:"out,omitempty"`
	Patch   string       `json:"patch,omitempty"`
	TTL     job.Duration `json:"ttl,omitempty"`
	Idle    job.Duration `json:"idle,omitempty"`
	Path    string       `json:"path,omitempty"`
	Target  string       `json:"target,omitempty"`
	Limit   *int64       `json:"limit,omitempty"`
	// Attached has the client of a background Job follow it to its end, and end it by leaving.
	Attached bool         `json:"attached,omitempty"`
	Number   int          `json:"number,omitempty"`
	Offset   int64        `json:"offset,omitempty"`
	Digest   string       `json:"digest,omitempty"`
	Sessions []string     `json:"sessions,omitempty"`
	Secrets  []job.Secret `json:"secrets,omitempty"`

	Context job.CellContext `json:"context,omitzero"`

	Labels     map[string]string `json:"labels,omitempty"`
	Attributes Attributes        `json:"attributes,omitzero"`

	// EndsWithLauncher has a new session removed once the process that launched its supervisor lets go of it.
	EndsWithLauncher bool `json:"ends_with_launcher,omitempty"`
}

// Streams says which of a step's streams the client takes part in.
type Streams struct {
	Stdin  bool `json:"stdin,omitempty"`
	Stdout bool `json:"stdout,omitempty"`
	Stderr bool `json:"stderr,omitempty"`
	Resize bool `json:"resize,omitempty"`
	// Display asks for a cell's displays, each in its place among the output.
	Display bool `json:"display,omitempty"`
}

// Reply is the last frame of a connection.
type Reply struct {
	Error    *job.Error  `json:"error,omitempty"`
	Result   *job.Result `json:"result,omitempty"`
	Digest   string      `json:"digest,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	// Size is that of the whole file for Read, of what was dropped for Logs, and of what was passed for Output. For
	// Signal it counts processes.
	Size      int64         `json:"size,omitempty"`
	Logs      []byte        `json:"logs,omitempty"`
	Name      string        `json:"name,omitempty"`
	Processes []job.Process `json:"processes,omitempty"`
	Secrets   []job.Secret  `json:"secrets,omitempty"`

	Contexts []job.CellContext `json:"contexts,omitempty"`

	Files   []FileInfo  `json:"files,omitempty"`
	Events  []FileEvent `json:"events,omitempty"`
	Spawned []Spawned   `json:"spawned,omitempty"`
	Usage   Usage       `json:"usage,omitzero"`
}

// MergeRules returns a request's settings, with the kept ones where it has none.
func MergeRules(own, kept job.Options) job.Options {
	own.Policy, own.AuditLog, own.Clamd = cmp.Or(own.Policy, kept.Policy), cmp.Or(own.AuditLog, kept.AuditLog), cmp.Or(own.Clamd, kept.Clamd)
	own.UpstreamProxy, own.CAFile = cmp.Or(own.UpstreamProxy, kept.UpstreamProxy), cmp.Or(own.CAFile, kept.CAFile)
	if own.AllowMissing = slices.Concat(own.AllowMissing, kept.AllowMissing); !own.RestrictPaths {
		own.AllowPaths, own.RestrictPaths = kept.AllowPaths, kept.RestrictPaths
	}
	return own
}

// Failure returns the Reply that reports err, which may be nil.
func Failure(err error) Reply {
	if err == nil {
		return Reply{}
	}
	failed := job.ErrorResult(job.Job{}, err)
	return Reply{Error: &job.Error{Status: failed.Status, Reason: failed.Reason, Message: failed.Message}}
}

// Encode returns the payload of the Request's frame.
func (r Request) Encode() ([]byte, error) {
	r.Version = Version
	return marshal(r.rewrite(protect))
}

// DecodeRequest reads a Request, and refuses one that this version would not carry out in full.
func DecodeRequest(payload []byte) (Request, error) {
	var r Request
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(&r)
	if r.Version > Version {
		err = errors.New("it speaks an older protocol")
	}
	if err != nil {
		return Request{}, TooOld(err.Error())
	}
	return r.rewrite(restore), nil
}

// TooOldReason is the reason of a TooOld.
const TooOldReason = "session_version"

// TooOld is a supervisor's answer to what it does not understand.
func TooOld(detail string) error {
	return job.Invalid(TooOldReason, "the session was started by another version of hutch, which cannot do this (%.200s): create a new session", detail)
}

// Encode returns the payload of the Reply's frame.
func (r Reply) Encode() ([]byte, error) { return marshal(r) }

// EncodeDisplay returns the payload of a Display frame.
func EncodeDisplay(display job.Display) ([]byte, error) { return marshal(display) }

// DecodeReply reads a Reply.
func DecodeReply(payload []byte) (r Reply, err error) {
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	err = decoder.Decode(&r)
	return r, err
}

// LostReason is the reason of a request whose supervisor ended under it.
const LostReason = "supervisor_lost"

// Lost returns the error of such a request.
func Lost(cause string) *job.Error {
	message := "the session was interrupted, since " + cause + ": its files are kept, and the next command starts it again"
	return &job.Error{Status: job.SandboxError, Reason: LostReason, Message: message}
}
