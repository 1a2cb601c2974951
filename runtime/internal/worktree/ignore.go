package worktree

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// These bound the work for one path, which is hutch's own and under no limit of the job's.
const (
	mostRules   = 10_000
	longestRule = 1024
)

// A rule is one line of an ignore file.
type rule struct {
	// dir holds the file, and ends in a slash.
	dir, glob                      string
	negated, foldersOnly, anchored bool
}

func appendRules(rules []rule, dir, file string) []rule {
	for line := range strings.Lines(strings.TrimPrefix(file, "\uFEFF")) {
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimRight(line, " "); strings.HasSuffix(trimmed, `\`) && trimmed != line {
			line = trimmed + " "
		} else {
			line = trimmed
		}
		if line == "" || line[0] == '#' || len(line) > longestRule || len(rules) > mostRules {
			continue
		}
		r := rule{dir: dir}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.foldersOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		// Git has no braces, and its "a/**" is what lies inside a.
		r.glob = strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "{", `\{`), "}", `\}`)
		if strings.HasSuffix(r.glob, "/**") {
			r.glob += "/*"
		}
		rules = append(rules, r)
	}
	return rules
}

// ignores looks at the path alone, and not at the folders above it.
func ignores(rules []rule, name string, isDir bool) bool {
	base := path.Base(name)
	for _, r := range slices.Backward(rules) {
		subject := base
		if r.anchored {
			subject = strings.TrimPrefix(name, r.dir)
		}
		if (isDir || !r.foldersOnly) && doublestar.MatchUnvalidated(r.glob, subject) {
			return !r.negated
		}
	}
	return false
}
