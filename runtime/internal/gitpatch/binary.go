package gitpatch

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	// The digits differ from those of encoding/ascii85.
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// lengthDigits gives the number of bytes in a line, from 1.
	lengthDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// A compressor takes about 1 MB, which is too much to allocate for each of many small files.
var compressors = sync.Pool{New: func() any {
	compressor, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // The level is valid.
	return compressor
}}

// writeBinary writes both versions whole: the old one lets the patch be reversed.
func writeBinary(w *bufio.Writer, before, after Blob) error {
	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	fmt.Fprintln(w, "GIT binary patch")
	for _, content := range []*io.SectionReader{after.reader(), before.reader()} {
		fmt.Fprintf(w, "literal %d\n", content.Size())
		lines := &base85Lines{w: w}
		compressor.Reset(lines)
		_, err := io.Copy(compressor, content)
		if err = errors.Join(err, compressor.Close(), lines.flush(), w.WriteByte('\n')); err != nil {
			return err
		}
	}
	return nil
}

type base85Lines struct {
	w       *bufio.Writer
	pending [len(lengthDigits)]byte
	length  int
}

func (l *base85Lines) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := copy(l.pending[l.length:], rest)
		rest, l.length = rest[n:], l.length+n
		if l.length == len(l.pending) {
			if err := l.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (l *base85Lines) flush() error {
	if l.length == 0 {
		return nil
	}
	clear(l.pending[l.length:])
	line := append(l.w.AvailableBuffer(), lengthDigits[l.length-1])
	for start := 0; start < l.length; start += 4 {
		var digits [5]byte
		for i, value := len(digits)-1, binary.BigEndian.Uint32(l.pending[start:]); i >= 0; i, value = i-1, value/85 {
			digits[i] = base85Digits[value%85]
		}
		line = append(line, digits[:]...)
	}
	l.length = 0
	_, err := l.w.Write(append(line, '\n'))
	return err
}
