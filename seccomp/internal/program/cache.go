package program

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	libseccomp "github.com/seccomp/libseccomp-golang"

	"github.com/hutch/hutch/seccomp/internal/rule"
)

const (
	// version is part of every key, so no hutch reads another's format. Raise it when Compile's output or the calls that
	// package abi knows change.
	version = 2
	// mostCached bounds the folder. A program is quick to make again.
	mostCached = 256
	extension  = ".bpf"
)

// Cached is Compile through a folder of earlier results. A file there is a checksum and a program, so one that a kill
// or a full disk cut short is simply made again, and a folder that cannot be written only costs time.
func Cached(dir string, source Source) ([]byte, error) {
	if dir == "" {
		return Compile(source)
	}
	key := source.key()
	path := filepath.Join(dir, key+extension)
	if saved, err := os.ReadFile(path); err == nil && len(saved) > sha256.Size {
		if code := saved[sha256.Size:]; bytes.Equal(saved[:sha256.Size], checksum(key, code)) {
			return code, nil
		}
	}
	code, err := Compile(source)
	if err == nil && os.MkdirAll(dir, 0o700) == nil {
		makeRoom(dir)
		_ = os.WriteFile(path, slices.Concat(checksum(key, code), code), 0o600)
	}
	return code, err
}

func checksum(key string, code []byte) []byte {
	sum := sha256.Sum256(append([]byte(key), code...))
	return sum[:]
}

func makeRoom(dir string) {
	entries, _ := os.ReadDir(dir)
	if len(entries) < mostCached {
		return
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == extension {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func (s Source) key() string {
	major, minor, micro := libseccomp.GetLibraryVersion()
	text := fmt.Appendln(make([]byte, 0, 8<<10), version, runtime.GOARCH, major, minor, micro, s.Unwatched)
	number := func(n uint64) { text = binary.AppendUvarint(text, n) }
	action := func(a rule.Action) { number(uint64(a.Kind)); number(uint64(a.Errno)) }
	action(s.Table.Otherwise)
	for _, name := range s.Table.Names() {
		text = append(append(text, name...), 0)
		number(uint64(len(s.Table.Calls[name])))
		for _, r := range s.Table.Calls[name] {
			action(r.Action)
			number(uint64(len(r.When)))
			for _, c := range r.When {
				text = append(text, c.Index, byte(c.Op))
				number(c.Mask)
				number(c.Value)
			}
		}
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}
