package piston

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/job"
)

const (
	home                = "/home/user"
	usualRunTimeout     = 3 * grading.Second
	usualCompileTimeout = 10 * grading.Second
)

type request struct {
	Language           string   `json:"language"`
	Version            string   `json:"version"`
	Files              []file   `json:"files"`
	Stdin              string   `json:"stdin"`
	Args               []string `json:"args"`
	RunTimeout         *float64 `json:"run_timeout"`
	RunCPUTime         *float64 `json:"run_cpu_time"`
	RunMemoryLimit     *float64 `json:"run_memory_limit"`
	CompileTimeout     *float64 `json:"compile_timeout"`
	CompileCPUTime     *float64 `json:"compile_cpu_time"`
	CompileMemoryLimit *float64 `json:"compile_memory_limit"`
}

type file struct {
	Name     string  `json:"name"`
	Content  *string `json:"content"`
	Encoding string  `json:"encoding"`
}

// execution is a request that was understood.
type execution struct {
	job.Job
	runtime runtime
	// compiler has the limits that a Job lacks. They are held against what the compiler used.
	compiler job.Limits
}

func (r request) checkRequired() error {
	switch {
	case r.Language == "":
		return grading.BadField("language", "is required as a string")
	case r.Version == "":
		return grading.BadField("version", "is required as a string")
	case r.Files == nil:
		return grading.BadField("files", "is required as an array")
	}
	return nil
}

func (r request) execution(language *languages.Language, most job.Limits) (e execution, err error) {
	e.Job = job.Job{Language: language.Name, Args: r.Args, Stdin: r.Stdin, Limits: job.Limits{Output: most.Output}, Collect: job.Collect{Paths: []string{}}}
	if !strings.HasSuffix(e.Stdin, "\n") { // Piston adds it.
		e.Stdin += "\n"
	}
	if language.Name == "cpp" {
		e.CompileArgs = []string{"-std=c++17"}
	}
	duration := func(field string, into *job.Duration, given *float64, usual, ceiling job.Duration) error {
		if given != nil && *given == 0 {
			given = nil
		}
		return grading.Limit[job.Duration]{Field: field, Unit: grading.Millisecond, Usual: usual, Least: grading.Millisecond, Most: ceiling}.Read(into, given)
	}
	memory := func(field string, into *job.Size, given *float64, usual job.Size) error {
		return grading.Limit[job.Size]{Field: field, Unit: 1, Usual: usual, Least: grading.LeastMemory, Most: most.Memory}.Read(into, grading.Positive(given))
	}
	err = cmp.Or(
		r.addFiles(&e.Job, language),
		duration("run_timeout", &e.Limits.Timeout, r.RunTimeout, usualRunTimeout, most.Timeout),
		duration("run_cpu_time", &e.Limits.CPUTime, r.RunCPUTime, 0, most.CPUTime),
		memory("run_memory_limit", &e.Limits.Memory, r.RunMemoryLimit, most.Memory),
		duration("compile_timeout", &e.Limits.SetupTimeout, r.CompileTimeout, usualCompileTimeout, most.SetupTimeout),
		duration("compile_cpu_time", &e.compiler.CPUTime, r.CompileCPUTime, 0, most.SetupTimeout),
		memory("compile_memory_limit", &e.compiler.Memory, r.CompileMemoryLimit, 0),
	)
	return e, err
}

// addFiles makes the first file in UTF-8 the program, which runs in its own folder.
func (r request) addFiles(j *job.Job, language *languages.Language) error {
	for i, f := range r.Files {
		field := fmt.Sprintf("files[%d]", i)
		content, isText, err := f.decode(field)
		name := cmp.Or(f.Name, fmt.Sprintf("file%d.code", i))
		switch extension := path.Ext(name); {
		case err != nil:
			return err
		case !filepath.IsLocal(name):
			return grading.BadField(field+".name", "must be a path inside the working directory, not %.200q", name)
		case isText && j.Workdir == "":
			if j.Code, j.Workdir = string(content), path.Join(home, path.Dir(name)); f.Name != "" {
				j.Filename = path.Base(name)
			} else if language.Name != "java" { // There the class names the file.
				j.Filename = fmt.Sprint("file", i, language.Extensions[0])
			}
			continue
		case isText && len(language.Compile) > 0 && extension == ".code": // Piston compiles the files that have no name too.
			name += language.Extensions[0]
		}
		j.Files = append(j.Files, job.Input{Path: path.Join(home, name), ContentBase64: content})
	}
	if j.Workdir == "" {
		return grading.BadField("files", "must include at least one utf8 encoded file")
	}
	return nil
}

func (f file) decode(field string) (content []byte, isText bool, err error) {
	switch {
	case f.Content == nil:
		return nil, false, grading.BadField(field+".content", "is required as a string")
	case f.Encoding == "base64":
		content, err = grading.DecodeBase64(field+".content", *f.Content)
		return content, false, err
	case f.Encoding == "hex":
		if content, err = hex.DecodeString(strings.TrimSpace(*f.Content)); err != nil {
			err = grading.BadField(field+".content", "is not hex: %v", err)
		}
		return content, false, err
	}
	return []byte(*f.Content), true, nil
}
