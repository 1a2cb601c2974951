package wire

import "github.com/hutch/hutch/runtime/job"

// The first frame of Stdout for Spawn and Follow is the Spawned in JSON, and the process's output comes after it.
const (
	Spawn       Op = "spawn"  // Job, Labels
	Follow      Op = "follow" // Target
	ListSpawned Op = "list_spawned"
)

// Spawned is a process with its caller's labels.
type Spawned struct {
	job.Process
	// PID is its id inside the sandbox, or 0 if it had ended before that could be read.
	PID    int               `json:"pid"`
	Labels map[string]string `json:"labels,omitempty"`
}
