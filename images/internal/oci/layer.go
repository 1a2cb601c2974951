package oci

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/hutch/hutch/images/internal/layer"
)

// ErrTruncated is the error of an archive or a layer that ends too soon.
var ErrTruncated = errors.New("it is truncated: " + fetchAgain)

// Layer is one layer of an Image.
type Layer struct {
	// TarDigest is that of the tar without compression. Only a plain root tarball has none.
	TarDigest string
	// Size is the bytes to read, or 0 if it is unknown.
	Size int64

	digest string
	open   func() (io.ReadCloser, error)
}

// Read hands the layer's tar to use, and then checks all of it. It returns the tar's digest.
// The tar may have most bytes. progress is told of the bytes read, on another goroutine, and can end the reading.
func (l Layer) Read(most int64, progress func(done int64) error, use func(io.Reader) error) (string, error) {
	opened, err := l.open()
	if err != nil {
		return "", err
	}
	defer opened.Close()
	stream := watch(opened, progress)
	if l.digest == "" {
		digest, err := l.readTar(stream, most, use)
		return digest, plainly(err)
	}
	blob := newMeter(io.LimitReader(stream, min(l.Size, most)+1))
	digest, err := l.readTar(blob, most, use)
	if isOurs(err) {
		return "", err
	}
	// Damage shows as any kind of error, so the digest has the first word.
	_, broken := io.Copy(io.Discard, blob)
	switch {
	case broken != nil:
		return "", plainly(broken)
	case blob.count > most:
		return "", layer.ErrTooLarge
	case blob.count < l.Size:
		return "", ErrTruncated
	case blob.count > l.Size:
		return "", fmt.Errorf("it is longer than the %d bytes that go with its digest: %s", l.Size, fetchAgain)
	}
	if wrong := blob.check("it", l.digest); wrong != nil {
		return "", wrong
	}
	return digest, plainly(err)
}

func (l Layer) readTar(stream io.Reader, most int64, use func(io.Reader) error) (string, error) {
	plain, _, err := Decompress(stream)
	if err != nil {
		return "", err
	}
	defer plain.Close()
	ahead, stop := readAhead(bounded(plain, most))
	defer stop()
	content := newMeter(ahead)
	if err := use(content); err != nil {
		return "", err
	}
	// A tar that is cut between two entries lacks only its end marker. Where there is a digest, that tells.
	if l.TarDigest == "" && content.ended {
		return "", ErrTruncated
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return "", err
	}
	return content.digest(), content.check("its content", l.TarDigest)
}

func bounded(stream io.Reader, most int64) io.Reader {
	return watch(stream, func(total int64) error {
		if total > most {
			return layer.ErrTooLarge
		}
		return nil
	})
}

// isOurs reports whether an error comes from a limit on this side, after which there is no use in reading on.
func isOurs(err error) bool {
	return errors.Is(err, layer.ErrTooLarge) || errors.Is(err, layer.ErrTooManyEntries) ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// plainly words the errors of tar and of the decompressors for users.
func plainly(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ErrTruncated
	case errors.Is(err, tar.ErrHeader):
		return errors.New("it is no tar archive, or a damaged one: " + fetchAgain)
	case corrupt, errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.Is(err, zstd.ErrCRCMismatch):
		return errors.New("its compressed data is damaged: " + fetchAgain)
	}
	return err
}
