package job

import "io"

// Options are the operator's settings, which no Job can change. The zero value is ready to use. Those that have a name
// in JSON are the ones that a session keeps.
type Options struct {
	// Home is the state directory. The default is $HUTCH_HOME, or else the user's own.
	Home string `json:"-"`
	// Policy is a file of ceilings for Jobs. The default is $HUTCH_POLICY.
	Policy string `json:"policy,omitempty"`
	// AuditLog is a file that gets a line for each job.
	AuditLog string `json:"audit_log,omitempty"`
	// Clamd is the socket, or HOST:PORT, of a virus scanner for collected files.
	Clamd string `json:"clamd,omitempty"`
	// UpstreamProxy is the URL of an HTTP proxy for the allowed connections, or "env" for that of $https_proxy and $http_proxy.
	UpstreamProxy string `json:"upstream_proxy,omitempty"`
	// CAFile holds certificate authorities that hutch and the sandbox's programs trust beside the usual ones.
	CAFile string `json:"ca_file,omitempty"`
	// Out is a folder for the collected files, and Patch a file for the changes as git apply takes them.
	Out, Patch string `json:"-"`
	// AllowMissing names the limits that jobs may run without if the host lacks them: memory, swap, cpus, pids.
	// It accepts disk too, which is never missing.
	AllowMissing []string `json:"allow_missing,omitempty"`
	// With RestrictPaths, a Job may name only the host paths below AllowPaths.
	AllowPaths    []string `json:"allow_paths,omitempty"`
	RestrictPaths bool     `json:"restrict_paths,omitempty"`
	// ImageAsIs adds no account "user", no /output and no tools to the image, as is right for building another from it.
	ImageAsIs bool `json:"-"`
	// Buffered lets a program hold its output back, as in a Job's cases. It prints faster, but loses the rest if it is killed.
	Buffered bool `json:"-"`
	// Stdin serves a Job that has no input of its own. A Read may still be under way when the job has ended.
	Stdin io.Reader `json:"-"`
	// Stdout and Stderr get all of the program's output as it comes, each from a goroutine of its own.
	Stdout, Stderr io.Writer `json:"-"`
	// Display gets each value that a cell shows: after all that the cell printed before it, and before all that it prints
	// later. The cell waits for it to return.
	Display func(Display) `json:"-"`
	// OnCase gets the Result of each of a Job's cases as it ends. The next case waits for it.
	OnCase func(Result) `json:"-"`
	// Resize gives the new sizes of a Job's terminal. It means that someone is at it, so there is no default timeout.
	Resize <-chan Terminal `json:"-"`
}
