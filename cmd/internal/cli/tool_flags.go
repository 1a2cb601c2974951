package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// ToolSettings are the operator's bounds on what a model does with its tools.
type ToolSettings struct {
	// Job has no program. Every sandbox and session starts from it.
	Job     job.Job
	Options sandbox.Options
	// HostCopies says whether the model may name paths of the host.
	HostCopies bool
	// PatchDir, unless it is empty, holds a patch of each session's changes.
	PatchDir string
	// TTL is zero for sessions that last as long as the program does.
	TTL                   job.Duration
	MaxSessions, Parallel int
	// MaxText bounds each text in a reply, and MaxRead the files and images in one.
	MaxText, MaxRead job.Size
}

// ToolFlags are the flags of a command that gives a model sandboxes as tools.
type ToolFlags struct {
	job      JobFlags
	operator OperatorFlags
	settings ToolSettings
}

// Add adds the flags to cmd.
func (f *ToolFlags) Add(cmd *cobra.Command) {
	f.settings = ToolSettings{MaxSessions: 8, Parallel: runtime.NumCPU(), MaxText: 16 << 10, MaxRead: 4 << 20}
	flags := cmd.Flags()
	flags.Var(LimitFlag(DurationFlag(&f.settings.TTL)), "ttl", "how long a session lives (default: until this program ends)")
	flags.Var(PositiveFlag(&f.settings.MaxSessions), "max-sessions", "the most sessions at a time")
	flags.Var(PositiveFlag(&f.settings.Parallel), "parallel", "the most jobs at a time outside sessions")
	flags.Var(LimitFlag(SizeFlag(&f.settings.MaxText)), "max-text", "how much of each output or file the model gets in one reply")
	flags.Var(LimitFlag(SizeFlag(&f.settings.MaxRead)), "max-read", "the most that one reply reads of a file, or holds of images")
	flags.StringVar(&f.settings.PatchDir, "patch-dir", "", "keep each session's changes in `DIR`/SESSION.patch, for git apply")
	f.job.Add(cmd)
	f.operator.AddRules(cmd)
}

// Build returns what the flags say. A Job that could never run is refused here, where the operator sees it.
func (f *ToolFlags) Build() (settings ToolSettings, err error) {
	settings = f.settings
	settings.Options = f.operator.Options()
	if settings.Job, err = f.job.Build(); err != nil {
		return settings, err
	}
	// The operator's own paths are opened for each sandbox, and are held to where they lead now: one that lies in a
	// writable mount could be made a link.
	settings.HostCopies, settings.Options.RestrictPaths = settings.Options.RestrictPaths, true
	settings.Options.AllowPaths = slices.Concat(settings.Options.AllowPaths, hostPaths(settings.Job))
	if err := settings.Job.Validate(); err != nil {
		return settings, err
	}
	return settings, makePatchDir(settings.PatchDir)
}

func makePatchDir(dir string) error {
	if dir == "" {
		return nil
	}
	if err := cmp.Or(os.MkdirAll(dir, 0o777), unix.Access(dir, unix.W_OK|unix.X_OK)); err != nil {
		return UsageError("--patch-dir: cannot write in %q: %v: choose another folder", dir, err)
	}
	return nil
}

func hostPaths(j job.Job) (paths []string) {
	paths = j.HostPaths()
	for i, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			paths[i] = target
		}
	}
	return paths
}
