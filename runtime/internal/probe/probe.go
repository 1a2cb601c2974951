// Package probe finds out whether a host protects as hutch promises, by running a small job against each protection.
package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/engine"
	"github.com/hutch/hutch/runtime/job"
)

// The outcomes of a Check.
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"
	Skipped = "skipped"
)

// Check is one finding. The type of the same name in package sandbox explains it.
type Check struct {
	Name    string
	Outcome string
	Detail  string
}

// An examination returns what it saw, or an error that ends with the remedy.
type examination struct {
	name string
	run  func(*prober) (string, error)
	// ifNot is the outcome after an error.
	ifNot string
}

type prober struct {
	ctx     context.Context
	options job.Options
	// name is that of the examination under way.
	name string
	// binarySize is the size of this program, which each job gets as an input.
	binarySize job.Size
}

// Run examines the host. Jobs are tried only if it has all that they need to start.
func Run(ctx context.Context, options job.Options) ([]Check, error) {
	binary, err := os.Stat(ownBinary)
	if err = errors.Join(err, admission.CheckWaivers(options.AllowMissing)); err != nil {
		return nil, err
	}
	p := &prober{ctx: ctx, options: options, binarySize: job.Size(binary.Size())}
	var checks []Check
	for _, stage := range [][]examination{prerequisites(), {{"sandbox", (*prober).isolation, Failed}}, protections()} {
		blocked := slices.IndexFunc(checks, func(c Check) bool { return c.Outcome == Failed })
		for _, e := range stage {
			if blocked >= 0 {
				checks = append(checks, Check{e.name, Skipped, fmt.Sprintf("mend %q first", checks[blocked].Name)})
			} else {
				checks = append(checks, p.examine(e))
			}
		}
	}
	for _, e := range conveniences() {
		checks = append(checks, p.examine(e))
	}
	return checks, ctx.Err()
}

func (p *prober) examine(e examination) Check {
	p.name = e.name
	seen, err := e.run(p)
	switch {
	case err == nil:
		return Check{e.name, OK, seen}
	case slices.Contains(p.options.AllowMissing, e.name) && e.name != "disk": // That one is never missing.
		return Check{e.name, Warning, "allowed to be missing: " + err.Error()}
	}
	return Check{e.name, e.ifNot, err.Error()}
}

// run runs a trial of inside.go. Every protection may be missing but the one that is examined, so that each fails alone.
func (p *prober) run(limits job.Limits, trial ...string) (job.Result, error) {
	waived := slices.DeleteFunc(admission.Waivable(), func(name string) bool { return name == p.name })
	return engine.RunBare(p.ctx, job.Job{
		Command: append([]string{binaryInside, trialArgument}, trial...),
		Files:   []job.Input{{Path: binaryInside, Source: ownBinary, Mode: "0755"}},
		Env:     map[string]string{"GOMAXPROCS": "1"},
		Limits:  limits,
		Collect: job.Collect{Paths: []string{}},
	}, job.Options{Home: p.options.Home, AllowMissing: waived})
}

// notHeld is the error for a job that was not stopped as it should have been.
func notHeld(what string, r job.Result) error {
	return fmt.Errorf("%s (status %s, output %.200q): run no untrusted code here, and check that the host has a stock Linux kernel",
		what, r.Status, r.Stdout+r.Stderr)
}
