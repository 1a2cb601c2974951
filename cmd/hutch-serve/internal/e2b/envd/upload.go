package envd

import (
	"cmp"
	"compress/gzip"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/session"
)

const (
	metadataHeader  = "X-Metadata-"
	largestMetadata = 4000
	maxFiles        = 10_000
)

type written struct {
	Name     string            `json:"name"`
	Path     string            `json:"path"`
	Type     string            `json:"type"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// An uploader writes the files of one request.
type uploader struct {
	call
	metadata map[string]string
	written  []written
}

func upload(w http.ResponseWriter, r *http.Request) {
	u := uploader{call: newCallBy(r.Context(), r.URL.Query().Get("username"))}
	if err := u.receive(r); err != nil {
		fault.WriteInside(w, r, err)
		return
	}
	httpserver.JSON(w, http.StatusOK, u.written)
}

func (u *uploader) receive(r *http.Request) (err error) {
	if u.metadata, err = metadataOf(r.Header); err != nil {
		return err
	}
	var body io.Reader = r.Body
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return fault.Invalid("the body is not in gzip: %v: leave out Content-Encoding", err)
		}
	default:
		return fault.Invalid("Content-Encoding is %.40q: use gzip, or none", encoding)
	}
	name := r.URL.Query().Get("path")
	if kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		return u.writeParts(multipart.NewReader(body, parameters["boundary"]), name)
	}
	return u.write(name, body)
}

func metadataOf(header http.Header) (map[string]string, error) {
	metadata, size := map[string]string{}, 0
	for name, values := range header {
		if key, isMetadata := strings.CutPrefix(name, metadataHeader); isMetadata {
			metadata[strings.ToLower(key)], size = values[0], size+len(name)+len(values[0])
		}
	}
	if size > largestMetadata {
		return nil, fault.Invalid("the file's metadata takes more than %d bytes: keep large data in files", largestMetadata)
	}
	return metadata, nil
}

// writeParts writes each part to its file name, unless the query has a path. A signature covers only that path.
func (u *uploader) writeParts(parts *multipart.Reader, name string) error {
	for count := 0; ; count++ {
		part, err := parts.NextRawPart()
		switch {
		case err == io.EOF && len(u.written) > 0: // One that is wrapped means a form that was cut short.
			return nil
		case err != nil:
			return fault.Invalid("the form has no whole part called file: %v: send it again", err)
		case count >= maxFiles:
			return fault.Invalid("the form has more than %d parts: send an archive, and unpack it with a command", maxFiles)
		case part.FormName() != "file":
			continue
		case name != "" && len(u.written) > 0:
			return fault.Invalid("the form has several files for one path, and only the first was written: leave out path")
		}
		// FileName would drop the folders.
		_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err := u.write(cmp.Or(name, parameters["filename"]), part); err != nil {
			return err
		}
	}
}

func (u *uploader) write(name string, content io.Reader) error {
	name, err := u.resolveNamed(name)
	if err != nil {
		return err
	}
	attributes := session.Attributes{Prefix: metadataPrefix, Values: u.metadata}
	err = u.box.Session.Upload(u, name, content, session.UploadOptions{User: u.user, Attributes: attributes})
	if joberror.Reason(err) == "stdin" {
		return fault.Invalid("the content of %.200q did not arrive whole, and the file has only its start: send it again", name)
	}
	u.written = append(u.written, written{path.Base(name), name, "file", u.metadata})
	return err
}
