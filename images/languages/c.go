package languages

import (
	"bytes"
	"io/fs"
	"path"
	"slices"

	"github.com/hutch/hutch/images/languages/internal/scan"
)

// adaptC compiles the sources that lie beside the program or beside a header that it includes, but not other programs,
// nor a file that it includes whole.
func adaptC(d *draft) error {
	included := quotedIncludes(d.code)
	dirs := []string{"."}
	for name := range included {
		dirs = append(dirs, path.Dir(name))
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		names, err := d.siblings(dir, d.language.Extensions)
		if err != nil {
			return err
		}
		for _, name := range names {
			if !included[name] && !hasMain(d.read(name), scan.C) {
				d.companions = append(d.companions, name)
			}
		}
	}
	return nil
}

// quotedIncludes returns the names in #include "..." lines that stay within the working directory.
func quotedIncludes(code []byte) map[string]bool {
	names := map[string]bool{}
	var last scan.Token
	for token := range scan.Tokens(code, scan.C) {
		if last.Is("include") && token.Kind == scan.Literal && len(names) < maxSiblings {
			if name := path.Clean(string(bytes.Trim(token.Text, `"`))); fs.ValidPath(name) {
				names[name] = true
			}
		}
		last = token
	}
	return names
}

// hasMain reports whether a function called main is declared outside all braces.
func hasMain(code []byte, syntax scan.Syntax) bool {
	var beforeLast, last scan.Token
	for token := range scan.Tokens(code, syntax) {
		isMethod := syntax == scan.Go && !beforeLast.Is("func") || beforeLast.Is(":")
		if token.Is("(") && token.Depth == 0 && last.Is("main") && !isMethod {
			return true
		}
		beforeLast, last = last, token
	}
	return false
}
