package wire

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/hutch/hutch/runtime/job"
)

// Op is what a Request asks for.
type Op string

// The operations, with the fields of Request that each reads.
const (
	Create  Op = "create"  // Job, TTL, Idle
	Step    Op = "step"    // Job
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
}

// Streams says which of a step's streams the client takes part in.
type Streams struct {
	Stdin  bool `json:"stdin,omitempty"`
	Stdout bool `json:"stdout,omitempty"`
	Stderr bool `json:"stderr,omitempty"`
}

// Reply is the last frame of a connection.
type Reply struct {
	Error    *job.Error  `json:"error,omitempty"`
	Result   *job.Result `json:"result,omitempty"`
	Digest   string      `json:"digest,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	// Size is that of the whole file for Read, and of what was dropped for Logs.
	Size int64  `json:"size,omitempty"`
	Logs []byte `json:"logs,omitempty"`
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

// TooOld is a supervisor's answer to what it does not understand.
func TooOld(detail string) error {
	return job.Invalid("session_version", "the session was started by another version of hutch, which cannot do this (%.200s): create a new session", detail)
}

// Encode returns the payload of the Reply's frame.
func (r Reply) Encode() ([]byte, error) { return marshal(r) }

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
