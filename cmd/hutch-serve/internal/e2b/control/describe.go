package control

import (
	"math"
	"net/http"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

// envdVersion tells the SDKs which features they may use. This one has all that they ask about.
const envdVersion = "0.6.4"

type identity struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	Alias       string `json:"alias"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
}

// access is all that a client needs to use a sandbox.
type access struct {
	identity
	Domain             string `json:"domain"`
	EnvdAccessToken    string `json:"envdAccessToken"`
	TrafficAccessToken string `json:"trafficAccessToken"`
}

type listed struct {
	identity
	State        string            `json:"state"`
	StartedAt    time.Time         `json:"startedAt"`
	EndAt        time.Time         `json:"endAt"`
	CPUCount     int               `json:"cpuCount"`
	MemoryMB     int64             `json:"memoryMB"`
	DiskSizeMB   int64             `json:"diskSizeMB"`
	Metadata     map[string]string `json:"metadata,omitempty"`
	VolumeMounts [0]struct{}       `json:"volumeMounts"`
}

type detail struct {
	listed
	Domain          string            `json:"domain"`
	EnvdAccessToken string            `json:"envdAccessToken"`
	Internet        *bool             `json:"allowInternetAccess,omitempty"`
	Network         sandboxes.Network `json:"network,omitzero"`
	Lifecycle       struct {
		OnTimeout  string `json:"onTimeout"`
		AutoResume bool   `json:"autoResume"`
	} `json:"lifecycle"`
}

func identify(d sandboxes.Description) identity {
	return identity{SandboxID: d.ID, TemplateID: d.Template, Alias: d.Template, ClientID: "hutch", EnvdVersion: envdVersion}
}

// access always has the traffic token, since the SDKs send nothing else with their calls for contexts.
func (p plane) access(d sandboxes.Description) access {
	return access{identify(d), p.domain, p.registry.AccessToken(d.ID), p.registry.TrafficToken(d.ID)}
}

func stateOf(d sandboxes.Description) string {
	if d.Paused() {
		return "paused"
	}
	return "running" // One whose supervisor has died gets another with the next request.
}

func cpuCount(d sandboxes.Description) int { return int(math.Ceil(d.Limits.CPUs)) }

func summarize(d sandboxes.Description) listed {
	return listed{
		identity: identify(d), State: stateOf(d), StartedAt: d.CreatedAt, EndAt: d.End(), Metadata: d.Metadata,
		CPUCount: cpuCount(d), MemoryMB: int64(d.Limits.Memory >> 20), DiskSizeMB: int64(d.Limits.Disk >> 20),
	}
}

func (p plane) info(w http.ResponseWriter, _ *http.Request, box *sandboxes.Sandbox) error {
	d := detail{listed: summarize(box.Description), Domain: p.domain, EnvdAccessToken: p.registry.AccessToken(box.ID), Internet: box.Internet, Network: box.Network}
	if len(box.AllowHosts) == 0 {
		d.Internet = new(false)
	}
	if d.Lifecycle.OnTimeout, d.Lifecycle.AutoResume = "kill", box.AutoResume; box.AutoPause {
		d.Lifecycle.OnTimeout = "pause"
	}
	httpserver.JSON(w, http.StatusOK, d)
	return nil
}
