package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

const (
	// ownDir holds Claude Code and its state, away from the files that are reported.
	ownDir     = "/tmp/.claude-code"
	npmPackage = "@anthropic-ai/claude-code"

	// findClaude prints nothing if the image has Claude Code, and else the registry to get it from.
	findClaude = `command -v claude >/dev/null || npm config get registry`
)

// withAgentLimits raises the defaults that are meant for a short program.
func withAgentLimits(j job.Job) job.Job {
	j.Limits.Memory = cmp.Or(j.Limits.Memory, 2<<30)
	j.Limits.Pids = cmp.Or(j.Limits.Pids, 1024)
	j.Limits.Timeout = cmp.Or(j.Limits.Timeout, job.Duration(20*time.Minute))
	j.Limits.SetupTimeout = cmp.Or(j.Limits.SetupTimeout, job.Duration(10*time.Minute))
	return j
}

// createSandbox returns a session that has Claude Code, and can reach the API.
func (t *turn) createSandbox(ctx context.Context, j job.Job) (*session.Session, error) {
	options := t.options
	options.Out, options.Patch = "", "" // These are for the turn's changes.
	j = withAgentLimits(j)
	j.Image = cmp.Or(j.Image, "polyglot")
	j.AllowHosts = slices.Concat(j.AllowHosts, allowEntries(t.api))

	registry, err := t.registryToInstallFrom(ctx, j, options)
	if err != nil {
		return nil, err
	}
	if registry != nil {
		j.AllowHosts = append(j.AllowHosts, allowEntries(registry)...)
		j.Setup = slices.Concat(j.Setup, []string{installCommand(registry, t.flags.version)})
		t.progress.say("setting up a sandbox, and installing Claude Code from %s", registry.Host)
	} else {
		t.progress.say("setting up a sandbox")
	}
	s, result, err := session.Create(ctx, j, time.Duration(t.flags.ttl), options)
	if s == nil {
		t.report.Denied = append(t.report.Denied, result.Denied...)
		return nil, cmp.Or(err, stepFailure(result))
	}
	defer s.Close()
	return session.Connect(ctx, s.ID(), t.options)
}

// installCommand allows the package's script, which puts the program in place of a stub: npm 12 would skip it, and
// versions that lack the flag ignore it. npm succeeds even if the stub stays, so the program is tried.
func installCommand(registry *url.URL, version string) string {
	const noProgram = "npm left no claude that runs: the registry must have its package for this platform, " +
		"and npm must not be set to ignore-scripts or omit=optional"
	return fmt.Sprintf("npm install --global --prefix %[1]s --cache %[1]s/npm --no-audit --no-fund --no-update-notifier "+
		"--allow-scripts=%[2]s --registry %[3]s %[4]s && rm -r %[1]s/npm && "+
		"{ %[1]s/bin/claude --version >/dev/null 2>&1 || { echo %[5]s >&2; false; }; }",
		ownDir, npmPackage, shellQuoted(registry.String()), shellQuoted(npmPackage+"@"+version), shellQuoted(noProgram))
}

// registryToInstallFrom returns nil if the image has Claude Code. It looks in a sandbox of its own, because a session's
// hosts are fixed before anything runs in it.
func (t *turn) registryToInstallFrom(ctx context.Context, j job.Job, options sandbox.Options) (*url.URL, error) {
	found, err := sandbox.Run(ctx, job.Job{
		Command: []string{"sh", "-c", findClaude},
		Image:   j.Image, Env: j.Env, User: j.User, Mounts: j.Mounts, Collect: job.Collect{Paths: []string{}},
	}, options)
	const commandNotFound = 127
	switch {
	case err != nil:
		return nil, err
	case found.Success && found.Stdout == "":
		return nil, nil
	case found.ExitCode == commandNotFound:
		return nil, job.Invalid("no_npm", "the image %q has neither claude nor npm: choose an --image that has, such as javascript or polyglot", j.Image)
	case !found.Success:
		return nil, job.Invalid("no_npm", "npm does not work in the image %q: choose another --image, or repair it: %v", j.Image, stepFailure(found))
	}
	return parseURL(cmp.Or(t.flags.registry, strings.TrimSpace(found.Stdout)), "--npm-registry")
}

// connectSandbox returns a kept session, with its lifetime renewed.
func (t *turn) connectSandbox(ctx context.Context) (*session.Session, error) {
	s, err := session.Connect(ctx, t.flags.sandboxID, t.options)
	if err != nil {
		return nil, withRemedy(err)
	}
	info, err := s.Info()
	if err == nil && (t.flags.ttl != 0 || info.Idle == 0) {
		_, err = s.SetTTL(ctx, cmp.Or(time.Duration(t.flags.ttl), time.Hour))
	}
	if err != nil {
		return nil, errors.Join(withRemedy(err), s.Close())
	}
	return s, nil
}

func withRemedy(err error) error {
	if joberror.IsGone(err) {
		return fmt.Errorf("%w; to go on in a new sandbox, leave out both ids and pass the last report as --history", err)
	}
	return err
}

// allowEntries returns what an allow list needs for a URL's server.
func allowEntries(server *url.URL) []string {
	port := server.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[server.Scheme]
	}
	entries := []string{net.JoinHostPort(server.Hostname(), port)}
	if strings.EqualFold(server.Hostname(), "localhost") { // A loopback address has to be listed itself.
		entries = append(entries, net.JoinHostPort("127.0.0.1", port))
	}
	return entries
}

func shellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// stepFailure describes a step that did not end well, with the last of what it printed.
func stepFailure(result job.Result) error {
	const linesShown = 10
	lines := strings.Split(strings.TrimSpace(cmp.Or(result.Stderr, result.Stdout)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-linesShown):], "\n")
	return &job.Error{Status: result.Status, Reason: result.Reason, Message: strings.TrimSpace(result.Message + "\n" + tail)}
}
