package clamd

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gabriel-vasile/mimetype"
)

// clamd answers "OK" for content past its limits, unless AlertExceedsMax is on. Even then it cuts a zip's member short
// at MaxFileSize without a word. No command gives its settings.
const (
	// surelySmall is taken to be within any MaxFileSize.
	surelySmall = 1 << 20
	// unpackBudget bounds what hutch unpacks to find zips, and nestedZipBudget what it holds of them in memory.
	unpackBudget    = 1 << 30
	nestedZipBudget = 128 << 20
	deepest         = 32
)

var (
	errPastLimit = errors.New("it is past a limit in clamd.conf")
	errNoAlerts  = errors.New("it is large or may hold other files, and this clamd does not tell when it skips a part: " +
		"set \"AlertExceedsMax yes\" in clamd.conf")
	errTooPacked = errors.New("it unpacks to too much for hutch to check that clamd saw all of it")
)

// Scan returns the name of the signature that content matches, or "" if it is clean. An error means not wholly scanned.
func (c *Client) Scan(ctx context.Context, content *io.SectionReader) (signature string, err error) {
	if signature, err = c.ask(ctx, fromStart(content)); signature != "" || err != nil || isSmallAndFlat(content) {
		return signature, err
	}
	if c.alerts == nil {
		_, err := c.ask(ctx, bytes.NewReader(tooDeep()))
		if err != nil && !errors.Is(err, errPastLimit) {
			return "", err
		}
		c.alerts = new(err != nil)
	}
	if !*c.alerts {
		return "", errNoAlerts
	}
	u := unpacker{client: c, ctx: ctx, room: unpackBudget, zipRoom: nestedZipBudget}
	if archive, err := zip.NewReader(content, content.Size()); archive != nil && (err == nil || errors.Is(err, zip.ErrInsecurePath)) {
		return u.members(archive, 0)
	}
	return u.search(fromStart(content), 0)
}

func fromStart(content *io.SectionReader) io.Reader {
	return io.NewSectionReader(content, 0, content.Size())
}

// tooDeep is past any MaxRecursion, of which clamd allows at most 100.
var tooDeep = sync.OnceValue(func() []byte {
	content, writer := []byte("hutch asks whether limits are reported"), gzip.NewWriter(nil)
	for range 110 {
		var packed bytes.Buffer
		writer.Reset(&packed)
		_, _ = writer.Write(content) // A buffer takes everything.
		_ = writer.Close()
		content = packed.Bytes()
	}
	return content
})

// isSmallAndFlat is true for text and pictures in which clamd finds nothing to unpack.
func isSmallAndFlat(content *io.SectionReader) bool {
	if content.Size() > surelySmall {
		return false
	}
	whole, err := io.ReadAll(fromStart(content))
	kind := mimetype.Detect(whole).String()
	isText := !bytes.Contains(whole, []byte{0}) && (strings.HasPrefix(kind, "text/") || strings.Contains(kind, "json"))
	if err != nil || !isText && !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return false
	}
	// clamd finds these anywhere in a file: archives, programs, mail and encoded attachments.
	lowered := bytes.ToLower(whole)
	return !slices.ContainsFunc([]string{
		"pk\x03\x04", "rar!\x1a", "7z\xbc\xaf", "mscf\x00", "egga", "nullsoft", "installshield", "pe\x00\x00", "%pdf-", `{\rtf`,
		"content-transfer-encoding", "base64,", "begin 6", "begin 7", "binhex", "<xdp:", "<w:worddocument", "<workbook", "<hwpml",
	}, func(mark string) bool {
		return bytes.Contains(whole, []byte(mark)) || bytes.Contains(lowered, []byte(mark))
	})
}

// An unpacker has clamd scan each large member of a zip by itself, so that its size is reported. It finds zips inside
// zips, tars and gzips.
type unpacker struct {
	client        *Client
	ctx           context.Context
	room, zipRoom int64
}

func (u *unpacker) members(archive *zip.Reader, depth int) (signature string, err error) {
	for _, member := range archive.File {
		uses := []func(io.Reader) (string, error){func(r io.Reader) (string, error) { return u.search(r, depth+1) }}
		// The reader fails on a member that is longer than it claims, so each is read to its end.
		if member.UncompressedSize64 > surelySmall {
			uses = slices.Insert(uses, 0, func(r io.Reader) (string, error) { return u.client.ask(u.ctx, r) })
		}
		for _, use := range uses {
			opened, err := member.Open()
			if err != nil {
				return "", errors.Join(errors.New("it has a zip with a member that cannot be unpacked"), err)
			}
			if signature, err = use(u.counted(opened)); signature != "" || err != nil {
				return signature, err
			}
		}
	}
	return "", nil
}

func (u *unpacker) search(content io.Reader, depth int) (signature string, err error) {
	const tarMark = 257
	buffered := bufio.NewReader(content)
	head, _ := buffered.Peek(tarMark + 5)
	switch {
	case depth > deepest:
		return "", errTooPacked
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		whole, err := io.ReadAll(io.LimitReader(buffered, u.zipRoom+1))
		if u.zipRoom -= int64(len(whole)); err != nil || u.zipRoom < 0 {
			return "", errors.Join(errTooPacked, err)
		}
		archive, err := zip.NewReader(bytes.NewReader(whole), int64(len(whole)))
		if archive == nil {
			return "", errors.Join(errors.New("it has a damaged zip"), err)
		}
		return u.members(archive, depth)
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		if unpacked, err := gzip.NewReader(buffered); err == nil {
			return u.search(u.counted(unpacked), depth+1)
		}
	case len(head) > tarMark && string(head[tarMark:]) == "ustar":
		archive := tar.NewReader(buffered)
		for _, end := archive.Next(); end == nil && signature == "" && err == nil; _, end = archive.Next() {
			signature, err = u.search(u.counted(archive), depth+1)
		}
		return signature, err
	}
	if depth > 0 {
		_, err = io.Copy(io.Discard, buffered)
	}
	return "", err
}

func (u *unpacker) counted(content io.Reader) io.Reader {
	return readerFunc(func(buffer []byte) (int, error) {
		size, err := content.Read(buffer)
		if u.room -= int64(size); u.room < 0 {
			return 0, errTooPacked
		}
		return size, cmp.Or(u.ctx.Err(), err)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }
