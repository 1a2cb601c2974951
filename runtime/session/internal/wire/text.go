package wire

import (
	"encoding/base64"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/internal/fields"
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

func rewriteJob(j job.Job, change func(string) string) job.Job {
	return fields.RewriteText(j, func(_ reflect.StructTag, text string) string { return change(text) })
}

func rewriteEach(change func(string) string, texts ...*string) {
	for _, text := range texts {
		*text = change(*text)
	}
}
