package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hutch/hutch/cmd/internal/terminal"
)

// PrintJSON writes a value to stdout as one line.
func PrintJSON(value any) error {
	encoder := json.NewEncoder(terminal.GuardJSON(os.Stdout))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Notify writes a message of hutch's own to stderr. It may quote a job, so it is escaped but for its line breaks.
func Notify(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	fmt.Fprintln(os.Stderr, "hutch:", strings.Join(lines, "\n  "))
}

// Printable escapes whatever a terminal would obey rather than show.
func Printable(text string) string {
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
