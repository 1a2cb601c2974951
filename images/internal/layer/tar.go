package layer

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	// aufsPrefix starts the names of bookkeeping files that old Docker versions left in layers.
	aufsPrefix = ".wh..wh."
	// literalRecord tells a file whose own name starts with ".wh." from a whiteout, for Digest.
	literalRecord = "HUTCH.literal"
)

// Tar reads a layer in the OCI form. It stops at the archive's end marker.
func Tar(stream io.Reader) Source {
	return func(visit Visitor) error {
		archive := tar.NewReader(stream)
		for {
			entry, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // cleanPath judges paths.
				return err
			}
			if entry.Typeflag == tar.TypeXGlobalHeader {
				continue
			}
			keep, err := translate(entry)
			if keep {
				err = visit(entry, archive)
			}
			if err != nil {
				return err
			}
		}
	}
}

// translate turns the names that OCI reserves into entries of their own types.
func translate(entry *tar.Header) (keep bool, err error) {
	if entry.Typeflag == typeWhiteout || entry.Typeflag == typeOpaque {
		return false, unknownType(entry)
	}
	if entry.Name, err = cleanPath(entry.Name); err != nil {
		return false, err
	}
	dir, base := path.Split(entry.Name)
	deleted, isWhiteout := strings.CutPrefix(base, whiteoutPrefix)
	switch {
	case strings.Contains("/"+dir, "/"+whiteoutPrefix):
		return false, fmt.Errorf("the entry %q lies inside a whiteout", entry.Name)
	case base == opaqueMarker:
		entry.Typeflag, entry.Name = typeOpaque, path.Clean(dir)
	case strings.HasPrefix(base, aufsPrefix):
		return false, nil
	case isWhiteout && (deleted == "" || deleted == "." || deleted == ".."):
		return false, fmt.Errorf("the whiteout %q names no file", entry.Name)
	case isWhiteout:
		entry.Typeflag, entry.Name = typeWhiteout, dir+deleted
	}
	return true, nil
}

func unknownType(entry *tar.Header) error {
	return fmt.Errorf("the entry %q has the unknown tar type %q", entry.Name, entry.Typeflag)
}

// WriteTar writes a layer in the OCI form.
func WriteTar(stream io.Writer, source Source) error {
	return writeTar(stream, source, func(entry *tar.Header) error {
		return fmt.Errorf("the file %q would be a deletion in an OCI layer: rename it in a session, and commit again", "/"+entry.Name)
	})
}

// Digest returns the digest of what WriteTar writes. It also has one for a layer that WriteTar refuses.
func Digest(source Source) (string, error) {
	hash := sha256.New()
	err := writeTar(hash, source, func(entry *tar.Header) error {
		if entry.PAXRecords == nil {
			entry.PAXRecords = map[string]string{}
		}
		entry.PAXRecords[literalRecord] = "1"
		return nil
	})
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

func writeTar(stream io.Writer, source Source, onReservedName func(*tar.Header) error) error {
	archive := tar.NewWriter(stream)
	buffer := make([]byte, chunkSize)
	err := source(func(entry *tar.Header, content io.Reader) error {
		dir, base := path.Split(entry.Name)
		switch {
		case entry.Typeflag == typeWhiteout:
			entry = &tar.Header{Typeflag: tar.TypeReg, Name: dir + whiteoutPrefix + base}
		case entry.Typeflag == typeOpaque:
			entry = &tar.Header{Typeflag: tar.TypeReg, Name: path.Join(entry.Name, opaqueMarker)}
		case strings.HasPrefix(base, whiteoutPrefix):
			if err := onReservedName(entry); err != nil {
				return err
			}
		case entry.Typeflag == tar.TypeDir:
			entry.Name += "/"
		}
		if err := archive.WriteHeader(entry); err != nil || entry.Size == 0 {
			return err
		}
		_, err := io.CopyBuffer(archive, content, buffer)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
