package envd

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

func download(w http.ResponseWriter, r *http.Request) {
	c := newCallBy(r.Context(), r.URL.Query().Get("username"))
	name, err := c.resolve(r.URL.Query().Get("path"))
	content := &fileResponse{ResponseWriter: w, name: name}
	// What a command prints is not scanned, and /proc has links to every file.
	if top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/"); err == nil && !c.box.Scanned && slices.Contains([]string{"proc", "sys", "dev"}, top) {
		err = readInside(c, name, content)
	} else if err == nil {
		err = c.box.Session.Read(c, name, content)
	}
	switch {
	case err != nil && content.begun:
		panic(http.ErrAbortHandler) // A file that was cut short must not pass for whole.
	case err != nil:
		fault.WriteInside(w, r, err)
	default:
		content.begin()
	}
}

// readInside reads a file that only the sandbox's own processes see.
func readInside(c call, name string, content io.Writer) error {
	var process string
	j := job.Job{Command: []string{"cat", name}, User: c.user, Limits: job.Limits{Timeout: c.box.Limits.Timeout}}
	result, err := c.box.Session.Spawn(c, j, nil, func(p session.Spawned) { process = p.ID }, session.Streams{Stdout: content})
	if err != nil && process != "" {
		_, _ = c.box.Session.Signal(context.WithoutCancel(c), process, syscall.SIGKILL) // A device may have no end.
	} else if err == nil && !result.Success {
		err = job.Invalid("file_missing", "cannot read %.200q: %.300s", name, cmp.Or(result.Stderr, result.Message))
	}
	return err
}

// A fileResponse sends its headers with the first of the content, since until then the answer may be an error.
type fileResponse struct {
	http.ResponseWriter
	name  string
	begun bool
}

// begin keeps a browser from running the file as a page of the server's own.
func (f *fileResponse) begin() {
	if f.begun {
		return
	}
	f.begun = true
	f.Header().Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(f.name)), "application/octet-stream"))
	f.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(f.name)}))
	f.Header().Set("Content-Security-Policy", "sandbox")
	f.Header().Set("X-Content-Type-Options", "nosniff")
}

func (f *fileResponse) Write(data []byte) (int, error) {
	f.begin()
	return f.ResponseWriter.Write(data)
}
