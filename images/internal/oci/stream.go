package oci

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	fetchAgain = "download or export the image again"
	bufferSize = 256 << 10
	// largestWindow bounds the memory that a zstd stream can ask for. It is twice what "zstd --long" uses.
	largestWindow = 256 << 20
)

// meter hashes and counts what is read through it.
type meter struct {
	io.Reader
	hash  hash.Hash
	count int64
	// ended is set once a read has found nothing more.
	ended bool
}

func newMeter(stream io.Reader) *meter { return &meter{Reader: stream, hash: sha256.New()} }

func (m *meter) Read(buffer []byte) (int, error) {
	n, err := m.Reader.Read(buffer)
	m.hash.Write(buffer[:n])
	m.count += int64(n)
	m.ended = n == 0 && errors.Is(err, io.EOF)
	return n, err
}

func (m *meter) digest() string { return fmt.Sprintf("sha256:%x", m.hash.Sum(nil)) }

func (m *meter) check(what, digest string) error {
	if digest != "" && digest != m.digest() {
		return fmt.Errorf("%s has the digest %s, not %s: it is damaged or was changed, so %s", what, m.digest(), digest, fetchAgain)
	}
	return nil
}

// readerFunc is a function that reads.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }

// watch tells see how many bytes have been read so far. An error of see ends the stream.
func watch(stream io.Reader, see func(total int64) error) io.Reader {
	var total int64
	return readerFunc(func(buffer []byte) (int, error) {
		n, err := stream.Read(buffer)
		total += int64(n)
		if stop := see(total); stop != nil {
			return 0, stop
		}
		return n, err
	})
}

// Interruptible ends a read when ctx ends, though it waits on a pipe. That read then ends with the pipe.
func Interruptible(ctx context.Context, stream io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.CopyBuffer(writer, readerFunc(stream.Read), make([]byte, bufferSize))
		writer.CloseWithError(err)
	}()
	return reader
}

// Decompress goes by a stream's first bytes, since names and media types are often wrong.
func Decompress(stream io.Reader) (_ io.ReadCloser, compressed bool, err error) {
	buffered := bufio.NewReaderSize(stream, bufferSize)
	start, err := buffered.Peek(10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	has := func(offset int, magic string) bool {
		return len(start) >= offset && bytes.HasPrefix(start[offset:], []byte(magic))
	}
	switch {
	case has(0, "\x1f\x8b\x08"):
		plain, err := gzip.NewReader(buffered)
		return plain, true, err
	case has(0, "\x28\xb5\x2f\xfd"), has(1, "\x2a\x4d\x18") && start[0]&0xf0 == 0x50: // a frame, or one to skip
		plain, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		if err != nil {
			return nil, true, err
		}
		return plain.IOReadCloser(), true, nil
	case has(0, "BZh") && has(4, "1AY&SY"):
		return io.NopCloser(bzip2.NewReader(buffered)), true, nil
	case has(0, "\xfd7zXZ\x00"):
		return nil, true, errors.New(`it is compressed with xz: pipe it in, as in "xz -dc FILE | hutch image import NAME -"`)
	}
	return io.NopCloser(buffered), false, nil
}

// readAhead reads a stream on a goroutine of its own, so that inflating and writing files share two cores.
// Nothing reads the stream once stop has returned.
func readAhead(stream io.Reader) (_ io.Reader, stop func()) {
	const depth = 8
	var failure error
	full, stopped := make(chan []byte, depth), make(chan struct{})
	go func() {
		defer close(full)
		var buffers [depth + 2][]byte // those in the channel, the one that is filled and the one that is read
		for turn := 0; failure == nil; turn = (turn + 1) % len(buffers) {
			if buffers[turn] == nil {
				buffers[turn] = make([]byte, bufferSize)
			}
			var n int
			n, failure = stream.Read(buffers[turn])
			select {
			case full <- buffers[turn][:n]:
			case <-stopped:
				return
			}
		}
	}()
	var chunk []byte
	read := func(buffer []byte) (int, error) {
		for len(chunk) == 0 {
			var open bool
			if chunk, open = <-full; !open {
				return 0, failure
			}
		}
		n := copy(buffer, chunk)
		chunk = chunk[n:]
		return n, nil
	}
	return readerFunc(read), func() {
		close(stopped)
		for range full { //nolint:revive // It waits for the goroutine.
		}
	}
}
