package debian

import (
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// stanzas returns the paragraphs of a control file, each with its last line ended.
func stanzas(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for stanza := range strings.SplitSeq(text, "\n\n") {
			if stanza = strings.Trim(stanza, "\n"); stanza != "" && !yield(stanza+"\n") {
				return
			}
		}
	}
}

// field returns a field of a stanza with its continuation lines, or "".
func field(stanza, name string) string {
	rest, found := strings.CutPrefix(stanza, name+":")
	if !found {
		_, rest, _ = strings.Cut(stanza, "\n"+name+":")
	}
	end := 0
	for line := range strings.Lines(rest) {
		if end > 0 && line[0] != ' ' {
			break
		}
		end += len(line)
	}
	return strings.TrimSpace(rest[:end])
}

// An entry is one version of a package.
type entry struct {
	stanza string
	mirror *url.URL
}

func (e entry) file() file {
	size, _ := strconv.ParseInt(field(e.stanza, "Size"), 10, 64)
	return file{e.mirror.JoinPath(field(e.stanza, "Filename")), size, field(e.stanza, "SHA256")}
}

// An index has the versions of each package, in the order of their lists.
type index map[string][]entry

func (x index) add(list string, mirror *url.URL) {
	for stanza := range stanzas(list) {
		name := field(stanza, "Package")
		x[name] = append(x[name], entry{stanza, mirror})
	}
}

func (x index) find(name, version string) (entry, bool) {
	at := slices.IndexFunc(x[name], func(e entry) bool { return field(e.stanza, "Version") == version })
	if at < 0 {
		return entry{}, false
	}
	return x[name][at], true
}

// firstOf takes "a|b", and returns the first of these that there is, or "".
func (x index) firstOf(alternatives string) string {
	for alternative := range strings.SplitSeq(alternatives, "|") {
		name := strings.TrimSpace(alternative)
		if end := strings.IndexAny(name, " (:"); end >= 0 {
			name = name[:end]
		}
		if len(x[name]) > 0 {
			return name
		}
	}
	return ""
}

// closure returns some packages with all that they depend on. It knows nothing of versions, so it takes those of the
// first list, which fit each other. That is enough to get apt running.
func (x index) closure(names ...string) (entries []entry) {
	for i := 0; i < len(names); i++ {
		if len(x[names[i]]) == 0 {
			continue
		}
		found := x[names[i]][0]
		entries = append(entries, found)
		for dependency := range strings.SplitSeq(field(found.stanza, "Pre-Depends")+","+field(found.stanza, "Depends"), ",") {
			if name := x.firstOf(dependency); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return entries
}

// essential lists the packages that all others may take for granted.
func (x index) essential() (names []string) {
	for name, entries := range x {
		if field(entries[0].stanza, "Essential") == "yes" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
