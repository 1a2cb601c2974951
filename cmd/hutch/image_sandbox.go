package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// The limits of a recipe's commands, unless it sets its own. Installing takes more than a job does.
const (
	recipeTimeout = job.Duration(30 * time.Minute)
	recipeMemory  = 2 << 30
	recipeDisk    = 8 << 30
	recipePids    = 1024
	// quotedOutputLines is how much of a failed command's output its error holds.
	quotedOutputLines = 12
)

// runRecipeStep runs a recipe's commands in one sandbox, and commits its files if all of them pass.
func runRecipeStep(ctx context.Context, step images.Step, options sandbox.Options) (digest string, err error) {
	opening, err := recipeJob(step)
	if err != nil {
		return "", err
	}
	options.Stdout, options.ImageAsIs = lastLineWriter(step.Log), step.AsIs
	box, result, err := sandbox.Start(ctx, opening, options)
	if box == nil {
		return "", cmp.Or(err, context.Cause(ctx), errors.New(result.Message))
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	for _, command := range step.Commands {
		result, err := box.Run(ctx, job.Job{
			Command: command.Args, User: command.User, Workdir: cmp.Or(command.Workdir, "/"), Env: command.Env, MergeStderr: true,
		})
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return "", err
		}
		if result.Status != job.OK {
			return "", errors.New(strings.TrimSpace(fmt.Sprintf("%s failed: %s\n%s", command.Title, describeFailure(result, step.AsIs), lastLines(result.Stdout))))
		}
	}
	return box.Commit(ctx, step.Name)
}

func recipeJob(step images.Step) (opening job.Job, err error) {
	if step.Limits != nil {
		if opening, err = job.Parse(fmt.Appendf(nil, `{"limits": %s}`, step.Limits)); err != nil {
			return opening, err
		}
	}
	limits := &opening.Limits
	limits.Timeout, limits.Pids = cmp.Or(limits.Timeout, recipeTimeout), cmp.Or(limits.Pids, recipePids)
	limits.Memory, limits.Disk = cmp.Or(limits.Memory, recipeMemory), cmp.Or(limits.Disk, recipeDisk)
	limits.CPUs = cmp.Or(limits.CPUs, float64(min(runtime.NumCPU(), 4)))
	// A sandbox gives its own working directory to whoever runs there, unless all can write to it.
	opening.Image, opening.User, opening.Workdir, opening.AllowHosts = step.Image, "root", "/tmp", step.AllowHosts
	opening.Collect.Paths = []string{}
	for path, source := range step.Mounts {
		opening.Mounts = append(opening.Mounts, job.Mount{Source: source, Path: path})
	}
	return opening, nil
}

// describeFailure puts the remedy of a build in place of that of a session.
func describeFailure(result job.Result, isDockerfile bool) string {
	message, _, _ := strings.Cut(result.Message, "; it may not reach ")
	if isDockerfile && result.Reason == "command_not_found" {
		message, _, _ = strings.Cut(message, " \"sha256:")
	}
	for _, denial := range result.Denied {
		if denial.Kind == "host" && isDockerfile {
			return fmt.Sprintf("%s; to let it reach that host, pass --allow-host %s", message, denial.Name)
		} else if denial.Kind == "host" {
			return fmt.Sprintf(`%s; to let it reach %q, add that to "allow_hosts"`, message, denial.Name)
		}
	}
	return strings.ReplaceAll(message, "create a session with a larger", "raise")
}

func lastLines(output string) string {
	lines := strings.Split(strings.TrimSpace(output[max(0, len(output)-4096):]), "\n")
	return strings.Join(lines[max(0, len(lines)-quotedOutputLines):], "\n")
}

// lastLineWriter passes on the last line of each write, which is all that a line of progress can show.
type lastLineWriter func(string)

func (emit lastLineWriter) Write(chunk []byte) (int, error) {
	text := bytes.TrimSpace(chunk)
	emit(fmt.Sprintf("%.300s", text[bytes.LastIndexAny(text, "\r\n")+1:]))
	return len(chunk), nil
}
