package wire

import "time"

// The operations on what describes a session.
const (
	Label   Op = "label" // Labels
	Measure Op = "measure"
)

// Usage is what a session's processes and files take.
type Usage struct {
	// CPU is the processor time since its sandbox started.
	CPU time.Duration `json:"cpu"`
	// MemoryBytes leaves out the page cache, and DiskBytes the image.
	MemoryBytes int64 `json:"memory_bytes"`
	DiskBytes   int64 `json:"disk_bytes"`
}
