package job

// ResultVersion is the version of the Result's JSON form.
const ResultVersion = 1

// Status says how a job ended.
type Status string

// The last two are hutch's own errors; the others are what the program did.
const (
	OK           Status = "ok"
	Failed       Status = "failed"
	Signaled     Status = "signaled"
	Timeout      Status = "timeout"
	OutOfMemory  Status = "out_of_memory"
	Denied       Status = "denied"
	CompileError Status = "compile_error"
	SetupError   Status = "setup_error"
	Cancelled    Status = "cancelled"
	InvalidJob   Status = "invalid_job"
	SandboxError Status = "sandbox_error"
)

// Result is what a job printed, cost, was denied and changed.
type Result struct {
	Version int `json:"version"`
	ID      any `json:"id,omitempty"`
	// Index is the job's place in a batch, from 0.
	Index   *int   `json:"index,omitempty"`
	Status  Status `json:"status"`
	Success bool   `json:"success"`
	// Reason is a fixed word for programs, and Message a sentence for people. Both are empty when the status is OK.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// ExitCode is as a shell shows it: 128+N after signal N.
	ExitCode int    `json:"exit_code"`
	Signal   string `json:"signal,omitempty"`

	// Stdout and Stderr are valid UTF-8. Where the bytes were not, the Base64 fields hold them exactly.
	Stdout       string `json:"stdout"`
	Stderr       string `json:"stderr"`
	StdoutBase64 []byte `json:"stdout_base64,omitempty"`
	StderrBase64 []byte `json:"stderr_base64,omitempty"`
	StdoutBytes  int64  `json:"stdout_bytes"`
	StderrBytes  int64  `json:"stderr_bytes"`
	Truncated    bool   `json:"truncated"`

	Usage        Usage     `json:"usage"`
	Files        []File    `json:"files"`
	FilesOmitted int       `json:"files_omitted,omitempty"`
	Denied       []Denial  `json:"denied"`
	Isolation    Isolation `json:"isolation,omitzero"`
	Warnings     []string  `json:"warnings,omitempty"`
	// SecretUses are, in a session, those since the last Result.
	SecretUses []SecretUse `json:"secret_uses,omitempty"`

	// Results, Text and Exception are a cell's.
	Results   []Display  `json:"results,omitzero"`
	Text      *string    `json:"text,omitempty"`
	Exception *Exception `json:"exception,omitempty"`

	// Compilation is set once a compiler has succeeded, for a job with no cases and no session. It is not in the JSON form.
	Compilation *Compilation `json:"-"`

	Cases []Result `json:"cases,omitzero"`
	// Passed is set on each of Cases. Name is the Case's, and Score is nil unless points were given.
	Passed         *bool    `json:"passed,omitempty"`
	Name           string   `json:"name,omitempty"`
	CheckerMessage string   `json:"checker_message,omitempty"`
	Score          *float64 `json:"score,omitempty"`
	// Difference is set where a comparison found a wrong answer: on the case, and on the whole if it has that case's status.
	Difference *Difference `json:"difference,omitempty"`

	SessionID string `json:"session_id,omitempty"`
	StateLost bool   `json:"state_lost,omitempty"`
	// ProcessID is a background Job's. Running is set in the Result of its start.
	ProcessID string `json:"process_id,omitempty"`
	Running   bool   `json:"running,omitempty"`
}

// Compilation is what a compiler that succeeded printed and cost. That of one that failed is the Result's own.
type Compilation struct {
	Stdout, Stderr string
	Usage          Usage
	// Cached means that a pool had the program from an earlier job, whose compiler all this tells of.
	Cached bool
}

// Usage is the cost of the job's own processes.
type Usage struct {
	WallMS float64 `json:"wall_ms"`
	CPUMS  float64 `json:"cpu_ms"`
	// ThrottledMS is how long the cpus limit held the job back.
	ThrottledMS     float64 `json:"throttled_ms,omitempty"`
	PeakMemoryBytes int64   `json:"peak_memory_bytes"`
}

// File is one change to the file system.
type File struct {
	Path string `json:"path"`
	// PathBase64 holds a path that is not UTF-8.
	PathBase64   []byte `json:"path_base64,omitempty"`
	RelativePath string `json:"relative_path"`
	Name         string `json:"name"`
	// Change is "added", "modified" or "deleted".
	Change string `json:"change"`
	// Type is "file", "symlink", "dir" or "other".
	Type         string `json:"type"`
	Target       string `json:"target,omitempty"`
	TargetBase64 []byte `json:"target_base64,omitempty"`
	Mode         string `json:"mode,omitempty"`
	Size         int64  `json:"size"`
	MIME         string `json:"mime,omitempty"`
	SHA256       string `json:"sha256,omitempty"`
	// Content is text, or a data: URI when Encoding is "data_uri". It is nil when the file does not come inline.
	Content      *string `json:"content,omitempty"`
	Encoding     string  `json:"encoding,omitempty"`
	WorkspaceRef string  `json:"workspace_ref,omitempty"`
	// Skipped says why the file comes neither inline nor by reference.
	Skipped string `json:"skipped,omitempty"`
	// Scan is "clean", "infected" (with Signature) or "not_scanned".
	Scan      string `json:"scan,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// Denial counts the refusals of one thing.
type Denial struct {
	// Kind is "syscall", "host" or "import".
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Socket is the family, type and protocol of the first socket that was refused.
	Socket *[3]int `json:"socket,omitempty"`
}

// Isolation records how the job was isolated.
type Isolation struct {
	Cgroup        string `json:"cgroup"`
	Seccomp       string `json:"seccomp"`
	SeccompSHA256 string `json:"seccomp_sha256"`
	ImageDigest   string `json:"image_digest"`
	// Network is "none" or "allow_list".
	Network string `json:"network"`
	// Disk is "quota" where the kernel refuses writes past the limit, and "watched" where hutch stops the job soon after.
	Disk string `json:"disk"`
	// Warm is true for a sandbox made from a template, and Forked when its interpreter was too.
	Warm   bool `json:"warm"`
	Forked bool `json:"forked,omitempty"`
	// Missing lists the protections that the operator allowed the job to run without.
	Missing []string `json:"missing"`
}

// NewResult returns a Result with nothing in it but its status.
func NewResult(id any, status Status) Result {
	return Result{Version: ResultVersion, ID: id, Status: status, Success: status == OK, Files: []File{}, Denied: []Denial{}}
}
