package wire

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/job"
)

// JSON would replace bytes that are not UTF-8, which code, arguments and file names may hold. Such a string goes in
// base64 behind this mark.
const mark = "\x00base64:"

// Protect returns the Job with its text in a form that JSON carries exactly.
func Protect(j job.Job) job.Job { return rewriteJob(j, protect) }

// Restore undoes Protect.
func Restore(j job.Job) job.Job { return rewriteJob(j, restore) }

func protect(text string) string {
	if utf8.ValidString(text) && !strings.HasPrefix(text, mark) {
		return text
	}
	return mark + base64.StdEncoding.EncodeToString([]byte(text))
}

func restore(text string) string {
	if encoded, marked := strings.CutPrefix(text, mark); marked {
		if exact, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return string(exact)
		}
	}
	return text
}

func (r Request) rewrite(change func(string) string) Request {
	r.Job = rewriteJob(r.Job, change)
	rewriteEach(change, &r.Out, &r.Patch, &r.Path, &r.Target)
	return r
}

// rewriteJob leaves the caller's lists and maps as they are.
func rewriteJob(j job.Job, change func(string) string) job.Job {
	rewriteEach(change, &j.Code, &j.Filename, &j.Stdin, &j.Workdir, &j.Seccomp)
	for _, list := range []*[]string{&j.Command, &j.Args, &j.Setup, &j.Collect.Paths, &j.Collect.Exclude} {
		*list = slices.Clone(*list)
		for i := range *list {
			rewriteEach(change, &(*list)[i])
		}
	}
	j.Files, j.Mounts = slices.Clone(j.Files), slices.Clone(j.Mounts)
	for i := range j.Files {
		rewriteEach(change, &j.Files[i].Path, &j.Files[i].Source, &j.Files[i].Content)
	}
	for i := range j.Mounts {
		rewriteEach(change, &j.Mounts[i].Path, &j.Mounts[i].Source)
	}
	if env := j.Env; env != nil {
		j.Env = make(map[string]string, len(env))
		for name, value := range env {
			j.Env[change(name)] = change(value)
		}
	}
	return j
}

func rewriteEach(change func(string) string, texts ...*string) {
	for _, text := range texts {
		*text = change(*text)
	}
}
