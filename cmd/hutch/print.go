package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// printJSON writes a value to stdout as one line.
func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printTable writes rows to stdout in aligned columns. The first row is the header.
func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		if _, err := fmt.Fprintln(table, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

// notify writes a message of hutch's own to stderr. It may quote a job, so it is escaped but for its line breaks.
func notify(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	fmt.Fprintln(os.Stderr, "hutch:", strings.Join(lines, "\n  "))
}

// printable escapes whatever a terminal would obey rather than show.
func printable(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || width > 1) {
			shown.WriteString(text[:width])
		} else {
			shown.WriteString(strings.Trim(strconv.Quote(text[:width]), `"`))
		}
		text = text[width:]
	}
	return shown.String()
}

// formatSize rounds a number of bytes for people: "12 B", "1.5 MiB".
func formatSize(bytes int64) string {
	const prefixes = "KMGTPE"
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, prefix := float64(bytes)/1024, 0
	for ; size >= 1024; prefix++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, prefixes[prefix])
}
