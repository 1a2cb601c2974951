package sandboxes

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/runtime/session"
)

// A sandbox's labels. Their owner stands for the key of the server that made it.
const (
	ownerLabel    = "e2b.owner"
	settingsLabel = "e2b.settings"
	// endLabel is when it is to pause, or did.
	endLabel = "e2b.end"

	settingsVersion = 1
	largestSettings = 64 << 10
)

// Settings are what a sandbox was asked to be, beyond what its session knows.
type Settings struct {
	Version  int               `json:"version"`
	Template string            `json:"template"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Timeout is the life that a resume by traffic gives it.
	Timeout time.Duration `json:"timeout"`
	// AutoPause has it pause at the end of its time, and DropMemory then end its processes.
	AutoPause      bool    `json:"auto_pause,omitempty"`
	DropMemory     bool    `json:"drop_memory,omitempty"`
	AutoResume     bool    `json:"auto_resume,omitempty"`
	Internet       *bool   `json:"internet,omitempty"`
	Network        Network `json:"network,omitzero"`
	IdempotencyKey string  `json:"idempotency_key,omitempty"`
}

func (s Settings) encode() (string, error) {
	s.Version, s.Network = settingsVersion, s.Network.withoutValues()
	encoded, err := json.Marshal(s)
	if len(encoded) > largestSettings {
		return "", fault.Invalid("metadata and network take more than %d KiB: keep large data in files", largestSettings>>10)
	}
	return string(encoded), err
}

// Description is a sandbox as it was when it was read.
type Description struct {
	session.Info
	Settings
}

func describe(info session.Info) (Description, error) {
	d := Description{Info: info}
	if err := json.Unmarshal([]byte(info.Labels[settingsLabel]), &d.Settings); err != nil || d.Version > settingsVersion {
		return d, fault.New(http.StatusInternalServerError, "sandbox %s has settings that this hutch cannot read: upgrade hutch, or remove that session", info.ID)
	}
	return d, nil
}

// Paused reports whether it is.
func (d Description) Paused() bool { return d.State == "paused" }

// End is when it is killed or paused, or was paused.
func (d Description) End() time.Time {
	if end, err := time.Parse(time.RFC3339Nano, d.Labels[endLabel]); err == nil {
		return end
	}
	return d.ExpiresAt
}

// Sandbox is a handle on one, for one request. Close it.
type Sandbox struct {
	Description
	Session *session.Session
	// Scanned says that only clean files may be downloaded.
	Scanned bool
	tracked *tracked
}

// Close gives up the handle.
func (s *Sandbox) Close() { _ = s.Session.Close() }

func (s *Sandbox) refresh() error {
	info, err := s.Session.Info()
	if err == nil {
		s.Description, err = describe(info)
	}
	return err
}

// Env returns variables for a command or a cell, with those that E2B sets for each.
func (s *Sandbox) Env(own map[string]string) map[string]string {
	env := map[string]string{"E2B_SANDBOX_ID": s.ID}
	maps.Copy(env, own)
	return env
}

type contextKey struct{}

// NewContext carries the sandbox that a request is for.
func NewContext(ctx context.Context, box *Sandbox) context.Context {
	return context.WithValue(ctx, contextKey{}, box)
}

// From returns that sandbox.
func From(ctx context.Context) *Sandbox { return ctx.Value(contextKey{}).(*Sandbox) }
