package main

import (
	"bytes"
	"io"
	"os"
)

// largestWholeStdin fits a Job as JSON, for a session.
const largestWholeStdin = 128 << 20

// wholeOrStream reads what is left of a regular file, so that the program can size, seek and map it as under "< file".
// Anything else is streamed.
func wholeOrStream(file *os.File) (whole []byte, stream io.Reader) {
	info, statErr := file.Stat()
	offset, seekErr := file.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || !info.Mode().IsRegular() || info.Size() <= offset || info.Size()-offset > largestWholeStdin {
		return nil, file
	}
	whole = make([]byte, info.Size()-offset)
	if size, err := io.ReadFull(file, whole); err != nil {
		return nil, io.MultiReader(bytes.NewReader(whole[:size]), file) // The stream meets the same end, or error.
	}
	return whole, nil
}
