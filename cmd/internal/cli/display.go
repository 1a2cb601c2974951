package cli

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// DisplayText returns the form of a cell's value that reads best as plain text.
func DisplayText(d job.Display) string {
	other := cmp.Or(string(d.JSON), d.LaTeX, d.HTML)
	// The text of IPython's HTML and Math, or of a styled data frame, only names its class. A script is no better to read.
	if other != "" && !strings.Contains(other, "<script") && regexp.MustCompile(`^<[\w.]+( object| (object )?at 0x\w+)>$`).MatchString(d.Text) {
		return cmp.Or(d.Markdown, other)
	}
	return cmp.Or(d.Markdown, d.Text, other, d.SVG)
}
