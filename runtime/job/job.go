// Package job holds what goes into a sandbox and what comes out: a [Job] and its [Result]. Both are plain data, and
// their JSON forms are those of the command line. A field left at its zero value takes its default.
package job

import (
	"math"
	"time"
)

// Job is one program or command, with its inputs and limits. The tag "session" marks the fields that a step takes from
// its session: as a default, or fixed.
type Job struct {
	// ID is a string or a number, echoed in the Result.
	ID any `json:"id,omitempty"`

	Language string `json:"language,omitempty"`
	Code     string `json:"code,omitempty"`
	// Filename is the name that Code is saved under, as error messages show it.
	Filename string `json:"filename,omitempty"`
	// Command is an argv to run in place of Code.
	Command []string `json:"command,omitempty"`
	// CompileArgs follow hutch's own on the compiler's command line.
	CompileArgs []string `json:"compile_args,omitempty"`
	Args        []string `json:"args,omitempty"`
	Image       string   `json:"image,omitempty" session:"fixed"`

	Stdin       string            `json:"stdin,omitempty"`
	StdinBase64 []byte            `json:"stdin_base64,omitempty"`
	MergeStderr bool              `json:"merge_stderr,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Files       []Input           `json:"files,omitempty"`
	Mounts      []Mount           `json:"mounts,omitempty" session:"fixed"`
	Workdir     string            `json:"workdir,omitempty" session:"default"`
	// Sudo lets User run commands as any account, with "sudo".
	Sudo bool `json:"sudo,omitempty" session:"fixed"`
	// User is "user", "root" or another account of the image, as NAME or UID and perhaps :GROUP. Root is never root
	// outside the sandbox.
	User string `json:"user,omitempty" session:"default"`
	// Setup holds shell commands that run first. What they write is not a change.
	Setup []string `json:"setup,omitempty"`

	Limits  Limits  `json:"limits,omitzero" session:"default"`
	Collect Collect `json:"collect,omitzero" session:"default"`

	// Seccomp is "default", "strict", "debug" or the path of a profile.
	Seccomp string `json:"seccomp,omitempty" session:"fixed" host:"profile"`
	// OnDenial is "errno" or "kill".
	OnDenial string `json:"on_denial,omitempty" session:"default"`
	// AllowedImports is nil for any module, and empty for none.
	AllowedImports []string `json:"allowed_imports,omitzero"`
	AllowHosts     []string `json:"allow_hosts,omitempty" session:"fixed"`
	Secrets        []Secret `json:"secrets,omitempty"`

	// Cell runs Code as a notebook cell. Nil means true in a session, for the languages that have cells.
	Cell *bool `json:"cell,omitempty"`

	// Cases is nil for a job that is not judged. An empty list is refused.
	Cases []Case `json:"cases,omitzero"`
	// Compare is "trim", "exact", "tokens" or "float".
	Compare string `json:"compare,omitempty"`
	// Tolerance is nil for 1e-6. It implies that Compare is "float".
	Tolerance     *float64 `json:"tolerance,omitempty"`
	StopOnFailure bool     `json:"stop_on_failure,omitempty"`
	// Checker decides each case, in place of Compare. Interactor talks with the program on its stdin and stdout.
	Checker    *Program `json:"checker,omitempty"`
	Interactor *Program `json:"interactor,omitempty"`
	// Convention is "testlib" or "kattis": how those two are called.
	Convention string `json:"convention,omitempty"`
	// TestCode is Python or JavaScript that runs after Code, and sees its names.
	TestCode string `json:"test_code,omitempty"`

	SessionID string `json:"session_id,omitempty"`
	// Background starts it as a process, beside the session's steps. The Result comes once it has started.
	Background bool `json:"background,omitempty"`
	// KeepStdin leaves a process's stdin open, for those who attach.
	KeepStdin bool `json:"keep_stdin,omitempty"`
	// TTY gives the program a terminal of the sandbox's own. All its output is then stdout.
	TTY Terminal `json:"tty,omitzero"`
}

// Input is a file or folder put into the sandbox before anything runs. With no content of any kind it is an empty file.
type Input struct {
	// Path is absolute, or relative to the working directory.
	Path          string `json:"path,omitempty"`
	Content       string `json:"content,omitempty"`
	ContentBase64 []byte `json:"content_base64,omitempty"`
	WorkspaceRef  string `json:"workspace_ref,omitempty"`
	// Source is a file or folder of the host.
	Source string `json:"source,omitempty" host:"path"`
	// Mode is octal, such as "0755".
	Mode string `json:"mode,omitempty"`
}

// Mount shows a file or folder of the host inside the sandbox.
type Mount struct {
	Source   string `json:"source" host:"path"`
	Path     string `json:"path"`
	Writable bool   `json:"writable,omitempty"`
}

// Limits bound what a job may use.
type Limits struct {
	Timeout      Duration `json:"timeout,omitempty"`
	CPUTime      Duration `json:"cpu_time,omitempty"`
	SetupTimeout Duration `json:"setup_timeout,omitempty"`
	// TotalTimeout is for all cases together.
	TotalTimeout Duration `json:"total_timeout,omitempty"`
	Memory       Size     `json:"memory,omitempty" session:"fixed"`
	CPUs         float64  `json:"cpus,omitempty"`
	Pids         int      `json:"pids,omitempty"`
	Disk         Size     `json:"disk,omitempty" session:"fixed"`
	// Stack is the main thread's.
	Stack Size `json:"stack,omitempty"`
	// Output is how much of each stream is kept: its start and its end.
	Output Size `json:"output,omitempty"`
}

// Collect says which changed files come back, and how.
type Collect struct {
	// Paths is nil for the working directory and /output, and empty for nothing.
	Paths []string `json:"paths,omitzero"`
	// Exclude is nil for the default globs.
	Exclude  []string `json:"exclude,omitzero"`
	TextOnly bool     `json:"text_only,omitempty"`
	// Since is "step" or "start".
	Since string `json:"since,omitempty"`
	// Store is nil for true.
	Store     *bool  `json:"store,omitempty"`
	Workspace string `json:"workspace,omitempty"`

	MaxFileSize  Size `json:"max_file_size,omitempty"`
	MaxTotalSize Size `json:"max_total_size,omitempty"`
	MaxFiles     int  `json:"max_files,omitempty"`
	MaxInline    Size `json:"max_inline,omitempty"`
}

// Size is a number of bytes. In JSON it is a string with a unit, such as "256m".
type Size int64

// Duration is a length of time. In JSON it is a number of seconds, a string such as "1m30s", or "none".
type Duration time.Duration

// Forever is the Duration of no limit.
const Forever Duration = math.MaxInt64
