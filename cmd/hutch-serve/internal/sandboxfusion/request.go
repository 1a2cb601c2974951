package sandboxfusion

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/job"
)

const (
	workdir      = "/home/user"
	maxFetched   = 1000
	usualTimeout = 10 * grading.Second
	// The launcher announces the variable that turns on Java's assertions, without which no test could fail.
	javaVariable, javaOptions = "JDK_JAVA_OPTIONS", "-ea"
	javaNotice                = "NOTE: Picked up " + javaVariable + ": " + javaOptions + "\n"
)

type request struct {
	Code           *string            `json:"code"`
	Language       string             `json:"language"`
	Stdin          string             `json:"stdin"`
	CompileTimeout *float64           `json:"compile_timeout"`
	RunTimeout     *float64           `json:"run_timeout"`
	MemoryLimitMB  *float64           `json:"memory_limit_MB"`
	Files          map[string]*string `json:"files"`
	FetchFiles     []string           `json:"fetch_files"`
}

func (r request) job(table *languages.Table, most job.Limits) (j job.Job, err error) {
	switch {
	case r.Code == nil:
		return j, grading.BadField("code", "is required")
	case len(r.FetchFiles) > maxFetched:
		return j, grading.BadField("fetch_files", "may name at most %d files", maxFetched)
	}
	j = job.Job{Code: *r.Code, Stdin: r.Stdin, Workdir: workdir, Limits: job.Limits{Output: most.Output}, Collect: job.Collect{Paths: []string{}}}
	if len(r.FetchFiles) > 0 {
		// Since the start, so that a file comes back though the program left it as it was sent.
		j.Collect = job.Collect{Paths: r.FetchFiles, Exclude: []string{}, Since: "start", Store: new(false)}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		if r.Files[name] == nil {
			continue
		}
		content, err := grading.DecodeBase64("files", *r.Files[name])
		if err != nil {
			return j, grading.BadField("files", "holds %.200q, which is not base64", name)
		}
		j.Files = append(j.Files, job.Input{Path: name, ContentBase64: content})
	}
	timeout := func(field string, ceiling job.Duration) grading.Limit[job.Duration] {
		return grading.Limit[job.Duration]{Field: field, Unit: grading.Second, Usual: usualTimeout, Least: grading.Millisecond, Most: ceiling}
	}
	memory := grading.Limit[job.Size]{Field: "memory_limit_MB", Unit: 1 << 20, Usual: most.Memory, Least: grading.LeastMemory, Most: most.Memory}
	err = cmp.Or(
		r.setLanguage(&j, table),
		timeout("run_timeout", most.Timeout).Read(&j.Limits.Timeout, r.RunTimeout),
		timeout("compile_timeout", most.SetupTimeout).Read(&j.Limits.SetupTimeout, r.CompileTimeout),
		memory.Read(&j.Limits.Memory, grading.Positive(r.MemoryLimitMB)),
	)
	return j, err
}

func (r request) setLanguage(j *job.Job, table *languages.Table) error {
	if r.Language == "pytest" {
		name := r.freeName("test_code", ".py")
		j.Files = append(j.Files, job.Input{Path: name, Content: j.Code})
		j.Language, j.Code, j.Command = "python", "", []string{"pytest", name}
		return nil
	}
	language, err := table.Find(r.Language)
	if err != nil {
		return grading.BadField("language", "is not one that this server runs: %v, pytest", err)
	}
	j.Language, j.Filename = language.Name, r.freeName("run_code", language.Extensions[0])
	switch j.Language {
	case "cpp":
		j.CompileArgs = []string{"-std=c++17"}
	case "java":
		j.Filename, j.Env = "", map[string]string{javaVariable: javaOptions} // Its class names the file.
	}
	return nil
}

// freeName is for the code, which must not hide one of the files that it imports.
func (r request) freeName(stem, extension string) string {
	name := stem + extension
	for n := 2; r.Files[name] != nil; n++ {
		name = fmt.Sprint(stem, n, extension)
	}
	return name
}
