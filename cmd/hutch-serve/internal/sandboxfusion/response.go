package sandboxfusion

import (
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/runtime/job"
)

type response struct {
	Status          string            `json:"status"`
	Message         string            `json:"message"`
	CompileResult   *commandResult    `json:"compile_result"`
	RunResult       *commandResult    `json:"run_result"`
	ExecutorPodName *string           `json:"executor_pod_name"`
	Files           map[string]string `json:"files"`
}

type commandResult struct {
	Status        string  `json:"status"`
	ExecutionTime float64 `json:"execution_time"`
	ReturnCode    *int    `json:"return_code"`
	Stdout        string  `json:"stdout"`
	Stderr        string  `json:"stderr"`
}

func responseTo(j job.Job, result job.Result) response {
	out := response{Status: "SandboxError", Message: result.Message, Files: map[string]string{}}
	if grading.FaultOf(result) != grading.NoFault {
		return out
	}
	if out.Status = "Failed"; result.Success {
		out.Status = "Success"
	}
	var notes []string
	compile, run := grading.Stages(result, j.Limits.Output)
	if run != nil && run.OutOfMemory {
		notes = append(notes, fmt.Sprintf("the program needed more than %v of memory", j.Limits.Memory))
	}
	if result.Truncated {
		notes = append(notes, fmt.Sprintf("the output was longer than %v, and its middle is left out", j.Limits.Output))
	}
	files := map[string]job.File{}
	for _, file := range result.Files {
		files[file.Path] = file
	}
	for _, name := range j.Collect.Paths {
		whole := path.Join(workdir, name)
		if path.IsAbs(name) {
			whole = path.Clean(name)
		}
		if file := files[whole]; file.Content != nil {
			out.Files[name] = encoded(file)
		} else if file.Skipped != "" {
			notes = append(notes, fmt.Sprintf("%.200q is left out: %s", name, file.Skipped))
		}
	}
	out.CompileResult, out.RunResult, out.Message = resultOf(compile), resultOf(run), strings.Join(notes, "; ")
	return out
}

func resultOf(stage *grading.Stage) *commandResult {
	if stage == nil {
		return nil
	}
	result := &commandResult{Status: "Finished", ExecutionTime: stage.WallMS / 1000, Stdout: stage.Stdout, Stderr: strings.TrimPrefix(stage.Stderr, javaNotice)}
	switch {
	case stage.TimedOut:
		result.Status = "TimeLimitExceeded"
	case stage.Signal != 0:
		result.ReturnCode = new(-int(stage.Signal))
	default:
		result.ReturnCode = &stage.Code
	}
	return result
}

func encoded(file job.File) string {
	if file.Encoding == "data_uri" {
		_, content, _ := strings.Cut(*file.Content, ";base64,")
		return content
	}
	return base64.StdEncoding.EncodeToString([]byte(*file.Content))
}
