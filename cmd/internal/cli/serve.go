package cli

import (
	"context"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// ServeSettings are what the flags of "hutch serve" say.
type ServeSettings struct {
	Listen, Domain, KeyFile string
	TLSCert, TLSKey         string
	PlainHTTP               bool

	AllowHosts []string
	// Templates maps E2B's names to images.
	Templates map[string]string
	User      string
	// Limits has only those that were given.
	Limits  job.Limits
	Options sandbox.Options

	MaxSandboxes, MaxConnections, Parallel int
	MaxBody                                job.Size
	IdleTimeout, DrainTimeout              job.Duration
}

// NewServeCommand describes "hutch serve" for both hutch and hutch-serve, the program that hutch hands the work to.
func NewServeCommand(serve func(context.Context, ServeSettings) error) *cobra.Command {
	var operator OperatorFlags
	s := ServeSettings{
		MaxSandboxes: 128, MaxConnections: 4096, Parallel: runtime.NumCPU(), MaxBody: 32 << 20,
		IdleTimeout: job.Duration(2 * time.Minute), DrainTimeout: job.Duration(30 * time.Second),
	}
	cmd := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Serve sandboxes over HTTP: to programs written for E2B or a grader, and as Jobs",
		Long: `Serve sandboxes over HTTP: to programs written for E2B, SandboxFusion, Piston or Judge0, and as Jobs.

When it is ready it prints the variables that clients need, as lines for a shell.
The limits are the size of each sandbox, and the most that a Job may ask for.
Sandboxes are sessions, and outlive the server.`,
		Example: `  source <(hutch serve 2>serve.log)
  hutch serve --allow-host pypi.org --allow-host files.pythonhosted.org --memory 4g`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.Options = operator.Options()
			return serve(cmd.Context(), s)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.Listen, "listen", "127.0.0.1:7070", "the `ADDRESS` to listen on: HOST:PORT, where port 0 picks a free one, or unix:PATH")
	flags.StringVar(&s.KeyFile, "key-file", "", "read the key from `FILE` (default $HUTCH_API_KEY, or one that is kept under $HUTCH_HOME)")
	flags.StringVar(&s.TLSCert, "tls-cert", "", "serve HTTPS with the certificates in `FILE`")
	flags.StringVar(&s.TLSKey, "tls-key", "", "the `FILE` with the certificate's private key")
	flags.BoolVar(&s.PlainHTTP, "plain-http", false, "listen beyond loopback without TLS, where the key can be read on its way")
	flags.StringVar(&s.Domain, "domain", "", "the server's `NAME[:PORT]`, below which the ports of sandboxes get names (default localhost)")
	flags.StringSliceVar(&s.AllowHosts, "allow-host", nil, "let sandboxes reach `HOST[:PORT]`, *.DOMAIN, or * for any public address")
	flags.StringToStringVar(&s.Templates, "template", nil, "have an E2B template stand for an image, as `NAME=IMAGE`")
	flags.StringVar(&s.User, "user", "", "the `NAME` that E2B's cells and commands run as by default (default user)")
	flags.VarP(LimitFlag(SizeFlag(&s.Limits.Memory)), "memory", "m", "memory, without swap (default 2g)")
	flags.Var(PositiveFlag(&s.Limits.CPUs), "cpus", "the share of processors (default 2)")
	flags.Var(PositiveFlag(&s.Limits.Pids), "pids", "processes and threads (default 1024)")
	flags.Var(LimitFlag(SizeFlag(&s.Limits.Disk)), "disk", "room for written files (default 2g)")
	flags.VarP(LimitFlag(DurationFlag(&s.Limits.Timeout)), "timeout", "t", "wall time (default 5m for a Job, none for a command or a cell)")
	flags.Var(PositiveFlag(&s.MaxSandboxes), "max-sandboxes", "the most sandboxes at a time, and the most snapshots")
	flags.Var(PositiveFlag(&s.Parallel), "parallel", "the most Jobs that run at a time")
	flags.Var(PositiveFlag(&s.MaxConnections), "max-connections", "the most connections at a time")
	flags.Var(LimitFlag(SizeFlag(&s.MaxBody)), "max-body", "the largest Job, cell or message")
	flags.Var(LimitFlag(DurationFlag(&s.IdleTimeout)), "idle-timeout", "how long a connection may be idle, or stall in a request or a response")
	flags.Var(LimitFlag(DurationFlag(&s.DrainTimeout)), "drain-timeout", "how long requests may go on after SIGTERM")
	operator.AddRules(cmd)
	return cmd
}
