package debian

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	statusFile   = "var/lib/dpkg/status"
	triggersFile = "var/lib/dpkg/triggers/File"
	// largestRecord is many times the status of a system with every package that fits an image.
	largestRecord = 64 << 20
)

// Status returns dpkg's record of the packages in a system whose layers are given top first, or nil if it has none.
func Status(layers []string) ([]byte, error) { return readTop(layers, statusFile) }

// SystemRelease returns the release of a system whose layers are given top first, if it is among the KnownReleases.
func SystemRelease(layers []string) (_ Release, ok bool) {
	for _, name := range []string{"usr/lib/os-release", "etc/os-release"} {
		if text, err := readTop(layers, name); err == nil && text != nil {
			return parseRelease(string(text))
		}
	}
	return Release{}, false
}

func readTop(layers []string, name string) ([]byte, error) {
	for _, layer := range layers {
		if content, err := readIn(layer, name); !errors.Is(err, fs.ErrNotExist) {
			return content, err
		}
	}
	return nil, nil
}

// readIn reads a file of a layer that may be hostile. Anything but a regular file reads as nil.
func readIn(layer, name string) ([]byte, error) {
	root, err := os.OpenRoot(layer)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, largestRecord))
}

// MergeRecords writes to upper what dpkg should know of layers that were built side by side and are now stacked, top
// first. Each of them lists only its own packages.
func MergeRecords(layers []string, upper string) error {
	packages, triggers := map[string]string{}, map[string]string{}
	for _, layer := range slices.Backward(layers) {
		status, err := Status([]string{layer})
		if err != nil {
			return err
		}
		installed := installedBy(layer)
		for stanza := range stanzas(string(status)) {
			if name := field(stanza, "Package"); installed[name] {
				packages[name] = stanza + "\n"
			}
		}
		interests, err := readTop([]string{layer}, triggersFile)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(interests)) {
			triggers[line] = line
		}
	}
	return errors.Join(writeRecords(filepath.Join(upper, statusFile), packages), writeRecords(filepath.Join(upper, triggersFile), triggers))
}

// installedBy returns the packages that one layer installed or upgraded.
func installedBy(layer string) map[string]bool {
	names := map[string]bool{}
	files, _ := os.ReadDir(filepath.Join(layer, "var/lib/dpkg/info")) // It may have installed none.
	for _, file := range files {
		if name, isList := strings.CutSuffix(file.Name(), ".list"); isList {
			name, _, _ = strings.Cut(name, ":")
			names[name] = true
		}
	}
	return names
}

func writeRecords(path string, records map[string]string) error {
	var content bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(records)) {
		content.WriteString(records[key])
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
