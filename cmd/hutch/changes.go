package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// shortList is how many changes follow a program's output.
const shortList = 30

// printChanges writes a short list of the changed files to stderr.
func printChanges(result job.Result) {
	if len(result.Files) == 0 {
		return
	}
	total := len(result.Files) + result.FilesOmitted
	notify("%s changed", countFiles(total))
	shown := result.Files[:min(len(result.Files), shortList)]
	for _, file := range result.Files[len(shown):] {
		// What was held back must not get lost in a long list.
		if file.Scan == "infected" {
			shown = append(shown[:len(shown):len(shown)], file)
		}
	}
	_ = writeChanges(os.Stderr, "  ", shown) // There is nowhere else to say so.
	if total > len(shown) {
		fmt.Fprintf(os.Stderr, "  and %d more (see --json)\n", total-len(shown))
	}
}

func countFiles(count int) string {
	if count == 1 {
		return "1 file"
	}
	return fmt.Sprintf("%d files", count)
}

// writeChanges writes a line for each file, as git status does: A for added, M for modified, D for deleted.
func writeChanges(to io.Writer, indent string, files []job.File) error {
	w := bufio.NewWriter(to)
	for _, file := range files {
		name, size := exact(file.Path, file.PathBase64), ""
		switch file.Type {
		case "file":
			size = formatSize(file.Size)
		case "dir":
			name += "/"
		case "symlink":
			name += " -> " + exact(file.Target, file.TargetBase64)
		default:
			name += " (FIFO or socket)"
		}
		if file.Skipped != "" {
			name += " (skipped: " + file.Skipped + ")"
		}
		fmt.Fprintf(w, "%s%.1s %10s  %s\n", indent, strings.ToUpper(file.Change), size, printable(name))
	}
	return w.Flush()
}

// exact returns a name with its own bytes where they are not UTF-8.
func exact(valid string, bytes []byte) string {
	if bytes != nil {
		return string(bytes)
	}
	return valid
}
