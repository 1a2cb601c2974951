package collect

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/hutch/hutch/runtime/internal/mediatype"
)

// maxInlineText is the size up to which a text file comes inline although it is stored.
const maxInlineText = 1 << 20

// textCheck finds out, piece by piece, whether content is text: UTF-8 without a NUL.
type textCheck struct {
	binary bool
	// partial is the start of a character that the last piece cut.
	partial []byte
}

func (t *textCheck) add(piece []byte) {
	for len(t.partial) > 0 && len(piece) > 0 && !t.binary {
		t.partial, piece = append(t.partial, piece[0]), piece[1:]
		if utf8.FullRune(t.partial) {
			t.binary, t.partial = !utf8.Valid(t.partial), nil
		}
	}
	if t.binary || len(piece) == 0 {
		return
	}
	for last := len(piece) - 1; last >= 0 && last > len(piece)-utf8.UTFMax; last-- {
		if utf8.RuneStart(piece[last]) && !utf8.FullRune(piece[last:]) {
			piece, t.partial = piece[:last], bytes.Clone(piece[last:])
			break
		}
	}
	t.binary = bytes.IndexByte(piece, 0) >= 0 || !utf8.Valid(piece)
}

func (t *textCheck) isText() bool { return !t.binary && len(t.partial) == 0 }

var errEnough = errors.New("no more is needed")

// readPieces passes a file's first size bytes to use, in pieces of at most pieceSize. They are in c.buffer.
func (c *collection) readPieces(ctx context.Context, file *os.File, size, pieceSize int64, use func(piece []byte) error) error {
	if need := min(size, pieceSize); int64(cap(c.buffer)) < need {
		c.buffer = make([]byte, min(2*need, pieceSize))
	}
	c.buffer = c.buffer[:0]
	for offset := int64(0); offset < size; offset += pieceSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		c.buffer = c.buffer[:min(size-offset, pieceSize)]
		if _, err := file.ReadAt(c.buffer, offset); err != nil {
			return fmt.Errorf("read %.200q in the sandbox: %w", file.Name(), err)
		}
		if err := use(c.buffer); err != nil {
			return err
		}
	}
	return nil
}

// isText stops at the first byte that is not. A hole is NULs, so it reads no more than the file takes on disk.
func (c *collection) isText(ctx context.Context, file *os.File, size int64) (bool, error) {
	var check textCheck
	err := c.readPieces(ctx, file, size, 32<<10, func(piece []byte) error {
		if check.add(piece); check.binary {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return false, nil
	}
	return check.isText(), err
}

// identify gives the item its hash and type. A file of up to maxInlineText bytes is in c.buffer afterwards.
func (c *collection) identify(ctx context.Context, it *item, file *os.File) error {
	var check textCheck
	var head []byte
	sum := sha256.New()
	err := c.readPieces(ctx, file, it.Size, maxInlineText, func(piece []byte) error {
		if head == nil {
			head = bytes.Clone(piece[:min(len(piece), mediatype.SniffBytes)])
		}
		check.add(piece)
		sum.Write(piece)
		return nil
	})
	it.text, it.SHA256 = check.isText(), hex.EncodeToString(sum.Sum(nil))
	it.MIME = mediatype.Of(it.Name, head, it.text)
	return err
}
