package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/hutch/hutch/cmd/internal/cli"
)

// Short names for what nearly every verb uses.
func printJSON(value any) error                   { return cli.PrintJSON(value) }
func notify(format string, args ...any)           { cli.Notify(format, args...) }
func printable(text string) string                { return cli.Printable(text) }
func usageError(format string, args ...any) error { return cli.UsageError(format, args...) }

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
