package wire

import "github.com/hutch/hutch/runtime/job"

// The operations on single files, with the fields of Request that each reads. Job.User is the owner of what is made.
const (
	Inspect Op = "inspect" // Path, and the depth as Number
	Home    Op = "home"    // Job.User; the Reply's Name is the folder.
	Mkdir   Op = "mkdir"   // Path, Job.User
	Upload  Op = "upload"  // Path, Job.User, Attributes; the content comes as Stdin.

	// Watch reads Path, and Number is 1 for all below it. If it is Attached it answers Ready, and then each frame of
	// Stdout is a list of FileEvent in JSON. Otherwise the Reply's Name is a watcher, the Target of the next two.
	Watch         Op = "watch"
	WatcherEvents Op = "watcher_events"
	StopWatcher   Op = "stop_watcher"
)

// FileInfo is an Entry with what takes further look-ups.
type FileInfo struct {
	job.Entry
	// Owner and Group are names, or else numbers.
	Owner string `json:"owner"`
	Group string `json:"group"`
	// TargetType is the Type of what a link leads to, unless it is broken.
	TargetType string `json:"target_type,omitempty"`
	// Attributes are the extended ones that start with "user.", without that.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Attributes take the place of a file's extended attributes that start with "user." and Prefix, unless that is empty.
type Attributes struct {
	Prefix string            `json:"prefix,omitempty"`
	Values map[string]string `json:"values,omitempty"`
}

// FileEvent is a change in a watched folder.
type FileEvent struct {
	// Name is relative to that folder, and Path absolute.
	Name string `json:"name"`
	Path string `json:"path"`
	// Type is "create", "write", "remove", "rename" or "chmod". A rename has the old name, and a create then the new.
	Type string `json:"type"`
}
