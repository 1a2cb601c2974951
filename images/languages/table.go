// Package languages knows how to run source code: which image it needs, what file it goes in, and the commands that
// compile and start it. Start with [Load], pick a row with [Table.Find] or [Table.Detect], and call [Language.Plan].
package languages

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hutch/hutch/internal/suggest"
)

// Language is one row of the table. Compile, Run and the values of Env may hold {placeholders}.
type Language struct {
	Name string `json:"name"`
	// Aliases are other names, and also the programs that a #! line may name.
	Aliases []string `json:"aliases,omitzero"`
	// Extensions start with a dot. Code without a file name gets the first.
	Extensions []string `json:"extensions,omitzero"`
	Image      string   `json:"image,omitempty"`
	// Official is the registry's image that can stand in for Image.
	Official string            `json:"official,omitempty"`
	Compile  []string          `json:"compile,omitzero"`
	Run      []string          `json:"run,omitzero"`
	Env      map[string]string `json:"env,omitzero"`

	dialect dialect
}

// dialect is what a built-in language needs beyond its row.
type dialect struct {
	// adapt fits a plan to the source and the files beside it.
	adapt func(*draft) error
	// cellDriver is the file of Drivers that runs cells.
	cellDriver    string
	checksImports bool
	runsTests     bool
	// syntaxCheck goes between the interpreter and a source, which is then read and not run.
	syntaxCheck []string
	// isProgram, if set, tells the code that a session runs as a program and not as a cell.
	isProgram func(code []byte) bool
}

// HasCells reports whether code in the language can run as a notebook cell.
func (l *Language) HasCells() bool { return l.dialect.cellDriver != "" }

// RunsAsCell reports whether a session takes this code for a cell, unless it is told otherwise.
func (l *Language) RunsAsCell(code string) bool {
	return l.HasCells() && (l.dialect.isProgram == nil || !l.dialect.isProgram(clean(code)))
}

// Table is the built-in languages with the user's changes.
type Table struct{ rows []*Language }

// All returns every row.
func (t *Table) All() []*Language { return slices.Clone(t.rows) }

// Official returns the reference to pull for one of the table's images, or "" if it names none.
func (t *Table) Official(image string) string {
	for _, l := range t.rows {
		if l.Image == image && l.Official != "" {
			return l.Official
		}
	}
	return ""
}

// Find returns the language with this name or alias, in any letter case.
func (t *Table) Find(name string) (*Language, error) {
	if l := t.named(name); l != nil {
		return l, nil
	}
	return nil, fmt.Errorf("language %.40q is unknown: the nearest is %q, of %s", name, suggest.Nearest(name, t.names()), t.list())
}

// Detect returns the language of a file, from its extension or else its #! line.
func (t *Table) Detect(filename, code string) (*Language, error) {
	if l := t.withExtension(path.Ext(filename)); l != nil {
		return l, nil
	}
	program := interpreter(code)
	for _, name := range []string{program, strings.TrimRight(program, "0123456789.")} {
		if l := t.named(name); l != nil {
			return l, nil
		}
	}
	subject := "the code"
	if filename != "" {
		subject = fmt.Sprintf("%.80q", filename)
	}
	return nil, fmt.Errorf("no extension or #! line tells the language of %s: set language (--lang) to one of %s", subject, t.list())
}

// named prefers a name to an alias, and a later row, which is the user's, to an earlier one.
func (t *Table) named(name string) *Language {
	name = strings.ToLower(strings.TrimSpace(name))
	if l := t.last(func(l *Language) bool { return l.Name == name }); l != nil {
		return l
	}
	return t.last(func(l *Language) bool { return slices.Contains(l.Aliases, name) })
}

// withExtension tries the exact letters first, since .C is C++.
func (t *Table) withExtension(extension string) *Language {
	if l := t.last(func(l *Language) bool { return slices.Contains(l.Extensions, extension) }); l != nil {
		return l
	}
	return t.last(func(l *Language) bool { return slices.Contains(l.Extensions, strings.ToLower(extension)) })
}

func (t *Table) last(matches func(*Language) bool) *Language {
	for _, l := range slices.Backward(t.rows) {
		if matches(l) {
			return l
		}
	}
	return nil
}

func (t *Table) names() []string {
	names := make([]string, len(t.rows))
	for i, l := range t.rows {
		names[i] = l.Name
	}
	return names
}

func (t *Table) list() string { return strings.Join(t.names(), ", ") }

// interpreter returns the name of the program on a #! line, looking past env and its options.
func interpreter(code string) string {
	const longestLine = 512
	line, _, _ := strings.Cut(string(clean(code[:min(len(code), longestLine)])), "\n")
	line, found := strings.CutPrefix(strings.TrimSpace(line), "#!")
	if !found {
		return ""
	}
	for word := range strings.FieldsSeq(line) {
		if name := path.Base(word); name != "env" && word[0] != '-' && !strings.Contains(word, "=") {
			return name
		}
	}
	return ""
}
