package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
)

const (
	reportVersion = 1
	exitFailed    = 1
)

// outcome starts the JSON report of both drivers. Its fields are those of a Result.
type outcome struct {
	Version int        `json:"version"`
	Status  job.Status `json:"status"`
	Success bool       `json:"success"`
	Reason  string     `json:"reason,omitempty"`
	Message string     `json:"message,omitempty"`
}

func outcomeOf(err error, key secret) outcome {
	if err == nil {
		return outcome{Version: reportVersion, Status: job.OK, Success: true}
	}
	result := job.ErrorResult(job.Job{}, err)
	if result.Status == job.Cancelled {
		result.Message = "cancelled"
	}
	return outcome{Version: reportVersion, Status: result.Status, Reason: result.Reason, Message: key.hide(result.Message)}
}

// failure is the error of a model or an agent that ran and did not finish.
func failure(reason, format string, args ...any) error {
	return &job.Error{Status: job.Failed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// conclude prints the report, or for people the answer and what went wrong, and returns the command's error.
func (o outcome) conclude(ctx context.Context, asJSON bool, report any, answer string) error {
	var err error
	if asJSON {
		err = cli.PrintJSON(report)
	} else if answer != "" {
		_, err = fmt.Println(printableLines(strings.TrimRight(answer, "\n")))
	}
	switch {
	case err != nil, o.Success:
		return err
	case o.Status == job.Cancelled && ctx.Err() != nil:
		return context.Cause(ctx)
	case o.Status == job.InvalidJob, o.Status == job.SandboxError:
		return errors.New(o.Message)
	}
	cli.Notify("%s", o.Message)
	return cli.ExitCode(exitFailed)
}

// printableLines escapes what a terminal would obey, but for line breaks and tabs.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = cli.Printable(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}
