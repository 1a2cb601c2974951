package cell

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

const (
	maxDeniedNames    = 100
	longestDeniedName = 200
	longestDenial     = 4096
	// otherNames counts the denials past maxDeniedNames.
	otherNames = "(others)"
)

// Denials reads what a program with allowed_imports reports, to the end. Call it while the program runs, which would
// otherwise wait once the pipe is full.
func Denials(conn io.Reader) []job.Denial {
	counts := denials{}
	for replies := bufio.NewReader(conn); ; {
		r, _, err := readReply(replies, longestDenial)
		if errors.Is(err, io.EOF) {
			return counts.list()
		}
		if err != nil {
			// Only the job's own code writes such things, and parsing a flood of them would cost the host.
			_, _ = io.Copy(io.Discard, replies)
		}
		counts.add(r.Denied)
	}
}

// denials counts refused imports by name.
type denials map[string]int

func (d denials) add(name string) {
	if name == "" {
		return
	}
	name = strings.Clone(strings.ToValidUTF8(name[:min(len(name), longestDeniedName)], ""))
	if d[name] == 0 && len(d) >= maxDeniedNames {
		name = otherNames
	}
	d[name]++
}

func (d denials) list() []job.Denial {
	var list []job.Denial
	for _, name := range slices.Sorted(maps.Keys(d)) {
		list = append(list, job.Denial{Kind: "import", Name: name, Count: d[name]})
	}
	return list
}
