// Package gitpatch writes changes in the form that "git apply" reads.
package gitpatch

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// The only modes that git knows.
const (
	Regular    = 0o100644
	Executable = 0o100755
	Link       = 0o120000
)

// Text is compared in memory, so what is larger goes as binary.
const (
	maxTextSize  = 4 << 20
	maxTextLines = 200_000
)

// Blob is one version of a file, or the target of a link. The zero Blob is no file.
type Blob struct {
	Mode    uint32
	Content *io.SectionReader
}

func (b Blob) exists() bool { return b.Mode != 0 }

func (b Blob) reader() *io.SectionReader {
	if !b.exists() {
		return io.NewSectionReader(strings.NewReader(""), 0, 0)
	}
	return io.NewSectionReader(b.Content, 0, b.Content.Size())
}

func (b Blob) id() (string, error) {
	if !b.exists() {
		return strings.Repeat("0", 2*sha1.Size), nil
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", b.Content.Size())
	_, err := io.Copy(sum, b.reader())
	return hex.EncodeToString(sum.Sum(nil)), err
}

// text returns the content if it is fit for a diff by lines.
func (b Blob) text() (content []byte, ok bool, err error) {
	if b.reader().Size() > maxTextSize {
		return nil, false, nil
	}
	content = make([]byte, b.reader().Size())
	if _, err := io.ReadFull(b.reader(), content); err != nil {
		return nil, false, err
	}
	return content, bytes.IndexByte(content, 0) < 0 && bytes.Count(content, []byte("\n")) <= maxTextLines, nil
}

// Write adds the change of one path, which is relative. Errors of w are left for its Flush to report.
func Write(w *bufio.Writer, path string, before, after Blob) error {
	if before.exists() && after.exists() && (before.Mode == Link) != (after.Mode == Link) {
		// git has no change of type, only a deletion and an addition.
		if err := Write(w, path, before, Blob{}); err != nil {
			return err
		}
		before = Blob{}
	}
	beforeID, err := before.id()
	if err != nil {
		return err
	}
	afterID, err := after.id()
	if err != nil || beforeID == afterID && before.Mode == after.Mode {
		return err
	}
	from, to, sameMode := quote("a/"+path), quote("b/"+path), ""
	fmt.Fprintf(w, "diff --git %s %s\n", from, to)
	switch {
	case !before.exists():
		from = "/dev/null"
		fmt.Fprintf(w, "new file mode %o\n", after.Mode)
	case !after.exists():
		to = "/dev/null"
		fmt.Fprintf(w, "deleted file mode %o\n", before.Mode)
	case before.Mode != after.Mode:
		fmt.Fprintf(w, "old mode %o\nnew mode %o\n", before.Mode, after.Mode)
	default:
		sameMode = fmt.Sprintf(" %o", after.Mode)
	}
	if beforeID == afterID {
		return nil
	}
	fmt.Fprintf(w, "index %s..%s%s\n", beforeID, afterID, sameMode)
	return writeContent(w, from, to, before, after)
}

func writeContent(w *bufio.Writer, from, to string, before, after Blob) error {
	beforeText, wasText, err := before.text()
	if err != nil {
		return err
	}
	afterText, isText, err := after.text()
	if err != nil {
		return err
	}
	if !wasText || !isText {
		return writeBinary(w, before, after)
	}
	// The first line is diff's own header.
	_, hunks, _ := bytes.Cut(diff.Diff(from, beforeText, to, afterText), []byte("\n"))
	_, err = w.Write(hunks)
	return err
}

// quote writes a name as a C string if it has anything in it that a reader of the patch could take for its end.
func quote(name string) string {
	var quoted strings.Builder
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted.Write([]byte{'\\', c})
		case c < ' ' || c >= utf8.RuneSelf-1:
			fmt.Fprintf(&quoted, `\%03o`, c)
		default:
			quoted.WriteByte(c)
		}
	}
	if quoted.Len() == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + quoted.String() + `"`
}

// Refuses reports whether git will not apply a patch to this path, since on some file system it names git's own files.
func Refuses(path string, isLink bool) bool {
	for name := range strings.FieldsFuncSeq(strings.ToLower(path), func(r rune) bool { return r == '/' || r == '\\' }) {
		name, _, _ = strings.Cut(name, ":")
		name = strings.TrimRight(name, ". ")
		if name == ".git" || name == "git~1" || isLink && name == ".gitmodules" {
			return true
		}
	}
	return false
}
