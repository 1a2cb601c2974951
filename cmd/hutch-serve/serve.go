package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/auth"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/judge0"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/piston"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/runapi"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/sandboxfusion"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/toolchains"
	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/session"
)

// serve returns once ctx has ended and the requests have drained. Sandboxes live on.
func serve(ctx context.Context, settings cli.ServeSettings) (err error) {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if settings.Options.Home, err = host.Home(""); err != nil {
		return err
	}
	if err := useHutchAsSupervisor(); err != nil {
		return err
	}
	key, err := auth.Load(settings.Options.Home, settings.KeyFile)
	if err != nil {
		return err
	}
	server, err := httpserver.Listen(ctx, httpserver.Config{
		Address: settings.Listen, Domain: settings.Domain, TLSCert: settings.TLSCert, TLSKey: settings.TLSKey, PlainHTTP: settings.PlainHTTP,
		MaxConnections: settings.MaxConnections, IdleTimeout: time.Duration(settings.IdleTimeout), DrainTimeout: time.Duration(settings.DrainTimeout),
		Log: log, Metrics: metrics,
	})
	if err != nil {
		return err
	}
	defer server.Close()
	granted, err := grants.New(settings.Options, settings.Limits, settings.AllowHosts, server.Address())
	if err != nil {
		return err
	}
	runner, err := jobs.NewRunner(granted, settings.Parallel, metrics)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	registry, err := sandboxes.Open(sandboxes.Config{
		Key: key, Grants: granted, Templates: settings.Templates, User: settings.User, Max: settings.MaxSandboxes, Log: log, Metrics: metrics,
	})
	if err != nil {
		return err
	}
	defer registry.Close()

	// A protocol that takes the key and runs Jobs needs only its line here.
	keyed := http.NewServeMux()
	keyed.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	runapi.Register(keyed, runner)
	catalog := toolchains.New(granted)
	sandboxfusion.Register(keyed, runner, catalog)
	piston.Register(keyed, runner, catalog)
	judge0.Register(keyed, runner, catalog)

	handler, err := e2b.Handler(e2b.Config{
		Sandboxes: registry, Key: key, Domain: server.Domain(), MaxBody: int64(settings.MaxBody), Home: settings.Options.Home,
		RefuseBrowsers: server.RefuseBrowsers, Others: key.Require(http.MaxBytesHandler(jobs.ByClient(httpserver.Named(keyed)), int64(settings.MaxBody))),
	})
	if err != nil {
		return err
	}
	explain(log, settings, key, server.URL())
	if err := announce(server.URL(), key.Text()); err != nil {
		return err
	}
	return server.Serve(ctx, handler)
}

// useHutchAsSupervisor spares each session the memory and the initialisers of this program.
func useHutchAsSupervisor() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	hutch := filepath.Join(filepath.Dir(self), "hutch")
	if err := unix.Access(hutch, unix.X_OK); err != nil {
		return fmt.Errorf("cannot start %s: %w: install hutch in the same folder as hutch-serve", hutch, err)
	}
	session.UseSupervisor(hutch)
	return nil
}

func explain(log *slog.Logger, settings cli.ServeSettings, key *auth.Key, url string) {
	if len(settings.AllowHosts) == 0 {
		log.Warn("sandboxes have no network: give --allow-host HOST, or --allow-host '*' for the internet as in E2B")
	} else {
		log.Info("sandboxes have no network but these hosts, which a request can narrow", "allow_hosts", strings.Join(settings.AllowHosts, ","))
	}
	if !key.HasUsualForm() {
		log.Warn("some of E2B's SDKs take only a key of e2b_ and hexadecimal digits, and a short one can be guessed: use 32 digits or more")
	}
	log.Info("listening", "url", url)
}

// announce closes stdout after the variables, so that a shell which reads them to their end goes on.
func announce(url, key string) error {
	_, err := fmt.Printf("export E2B_API_URL=%[1]s E2B_SANDBOX_URL=%[1]s E2B_API_KEY=%[2]s\nexport HUTCH_URL=%[1]s HUTCH_API_KEY=%[2]s\n", quote(url), quote(key))
	if err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	return unix.Dup3(int(null.Fd()), unix.Stdout, 0)
}

func quote(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789_-.:/") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
