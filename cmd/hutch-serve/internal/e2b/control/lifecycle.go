package control

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

const maxForks = 64

// seconds is a timeout in a request.
type seconds int32

// duration gives 0 for none, which stands for the default.
func (s *seconds) duration() (time.Duration, error) {
	switch {
	case s == nil:
		return 0, nil
	case *s < 0:
		return 0, fault.Invalid("timeout is %d: give a number of seconds from 0", *s)
	}
	return max(time.Duration(*s)*time.Second, time.Millisecond), nil
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

type newSandbox struct {
	TemplateID      string            `json:"templateID"`
	Timeout         *seconds          `json:"timeout"`
	Metadata        map[string]string `json:"metadata"`
	EnvVars         map[string]string `json:"envVars"`
	Internet        *bool             `json:"allow_internet_access"`
	Network         sandboxes.Network `json:"network"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	// Every sandbox is secure, and the SDKs send its token whenever they have one.
	Secure       bool  `json:"secure"`
	MCP          any   `json:"mcp"`
	IAM          any   `json:"iam"`
	VolumeMounts []any `json:"volumeMounts"`
}

func (n newSandbox) check() error {
	switch {
	case n.TemplateID == "":
		return fault.Invalid("templateID is missing: give the name of a template, such as base")
	case n.MCP != nil:
		return fault.Invalid("Failed to start MCP gateway: hutch has none, so leave out mcp")
	case n.IAM != nil:
		return fault.Invalid("iam: hutch issues no identity tokens: leave it out")
	case len(n.VolumeMounts) > 0:
		return fault.Invalid("volumeMounts: hutch has no volumes: upload the files, or put them in an image")
	case n.AutoResume.Enabled && isFalse(n.AutoPauseMemory):
		return fault.Invalid("autoResume needs the sandbox's memory: leave out autoPauseMemory")
	}
	return nil
}

func (p plane) create(w http.ResponseWriter, r *http.Request) error {
	var n newSandbox
	if err := fault.Decode(r, &n); err != nil {
		return err
	}
	timeout, err := n.Timeout.duration()
	if err = cmp.Or(err, n.check()); err != nil {
		return err
	}
	made, err := p.registry.Create(r.Context(), sandboxes.Settings{
		Template: n.TemplateID, Metadata: n.Metadata, Timeout: timeout, Internet: n.Internet, Network: n.Network,
		AutoPause: n.AutoPause, DropMemory: isFalse(n.AutoPauseMemory), AutoResume: n.AutoResume.Enabled, IdempotencyKey: r.Header.Get("Idempotency-Key"),
	}, n.EnvVars)
	if err == nil {
		httpserver.JSON(w, http.StatusCreated, p.access(made))
	}
	return err
}

func (p plane) kill(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	return done(w, p.registry.Kill(r.Context(), box))
}

func (p plane) connect(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	var body struct {
		Timeout *seconds `json:"timeout"`
		Memory  *bool    `json:"memory"`
		// Older SDKs repeat this when they resume.
		AutoPause bool `json:"autoPause"`
	}
	err := fault.Decode(r, &body)
	timeout, timeoutErr := body.Timeout.duration()
	if err = cmp.Or(err, timeoutErr); err != nil {
		return err
	} else if body.AutoPause && !box.AutoPause {
		return fault.Invalid("autoPause is fixed when a sandbox is created: ask for it then")
	}
	resumed, err := p.registry.Connect(r.Context(), box, timeout, isFalse(body.Memory))
	if err == nil {
		httpserver.JSON(w, map[bool]int{false: http.StatusOK, true: http.StatusCreated}[resumed], p.access(box.Description))
	}
	return err
}

func (p plane) resume(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	if !box.Paused() {
		return fault.New(http.StatusConflict, "the sandbox is running already")
	}
	return p.connect(w, r, box)
}

func (p plane) pause(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	var body struct {
		Memory *bool `json:"memory"`
	}
	if err := fault.Decode(r, &body); err != nil {
		return err
	}
	return done(w, p.registry.Pause(r.Context(), box, isFalse(body.Memory)))
}

func (p plane) setTimeout(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	var body struct {
		Timeout *seconds `json:"timeout"`
	}
	err := fault.Decode(r, &body)
	timeout, timeoutErr := body.Timeout.duration()
	if err = cmp.Or(err, timeoutErr); err != nil {
		return err
	} else if body.Timeout == nil {
		return fault.Invalid("timeout is missing: give a number of seconds")
	}
	return done(w, p.registry.SetTimeout(r.Context(), box, timeout))
}

func (p plane) fork(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	body := struct {
		Timeout *seconds `json:"timeout"`
		Count   int      `json:"count"`
	}{Count: 1}
	err := fault.Decode(r, &body)
	timeout, timeoutErr := body.Timeout.duration()
	if err = cmp.Or(err, timeoutErr); err != nil {
		return err
	} else if body.Count < 1 || body.Count > maxForks {
		return fault.Invalid("count is %d: ask for 1 to %d forks", body.Count, maxForks)
	}
	forks, err := p.registry.Fork(r.Context(), box, body.Count, timeout)
	if err != nil {
		return err
	}
	results := make([]map[string]access, len(forks))
	for i, fork := range forks {
		results[i] = map[string]access{"sandbox": p.access(fork)}
	}
	httpserver.JSON(w, http.StatusCreated, results)
	return nil
}

func (p plane) updateNetwork(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	var body struct {
		sandboxes.Egress
		Internet *bool `json:"allow_internet_access"`
	}
	if err := fault.Decode(r, &body); err != nil {
		return err
	}
	return done(w, p.registry.UpdateNetwork(r.Context(), box, body.Egress, body.Internet))
}
