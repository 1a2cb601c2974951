package job

import "time"

// Process is a Job that was started in the background of a session.
type Process struct {
	ID string `json:"process_id"`
	// Command is the Job's or, for code, its language and file name.
	Command   []string  `json:"command"`
	Running   bool      `json:"running"`
	StartedAt time.Time `json:"started_at"`
	TTY       bool      `json:"tty,omitempty"`
	KeepStdin bool      `json:"keep_stdin,omitempty"`
	// These are set once it has ended.
	EndedAt  time.Time `json:"ended_at,omitzero"`
	Status   Status    `json:"status,omitempty"`
	ExitCode *int      `json:"exit_code,omitempty"`
}

// Entry is a file, folder or link in a session.
type Entry struct {
	Path string `json:"path"`
	// PathBase64 holds a path that is not UTF-8.
	PathBase64 []byte `json:"path_base64,omitempty"`
	Name       string `json:"name"`
	// Type is "file", "symlink", "dir" or "other".
	Type   string `json:"type"`
	Target string `json:"target,omitempty"`
	// Mode is octal, such as "0755".
	Mode       string    `json:"mode"`
	Size       int64     `json:"size"`
	UID        int       `json:"uid"`
	GID        int       `json:"gid"`
	ModifiedAt time.Time `json:"modified_at"`
}
