package languages

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/languages/internal/scan"
)

const (
	// cellImport is the function that cell.cjs offers in place of import().
	cellImport = "$import"
	// longestImport bounds the tokens of one import declaration.
	longestImport = 4096
)

// rewriteCellImports turns module syntax into plain statements on the same lines, since a cell is a script.
func rewriteCellImports(code []byte) []byte {
	var (
		out              []byte
		copied           int
		beforeLast, last scan.Token
		declaration      []scan.Token
	)
	replace := func(first, final scan.Token, text string) {
		end := final.Offset + len(final.Text)
		lineBreaks := strings.Repeat("\n", bytes.Count(code[first.Offset:end], []byte("\n")))
		out, copied = append(append(out, code[copied:first.Offset]...), text+lineBreaks...), end
	}
	for token := range scan.Tokens(code, scan.JavaScript) {
		isKeyword := !beforeLast.Is(".")
		switch {
		case len(declaration) == longestImport:
			declaration = nil
		case declaration != nil:
			declaration = append(declaration, token)
		case isKeyword && last.Is("import") && token.Is("("):
			replace(last, last, cellImport)
		case isKeyword && last.Is("import") && last.Depth == 0 && !token.Is("."):
			declaration = []scan.Token{last, token}
		case isKeyword && last.Is("export") && last.Depth == 0 && token.Kind == scan.Word && !token.Is("default"):
			replace(last, last, "")
		}
		if declaration != nil && token.Kind == scan.Literal && token.Depth == 0 {
			replace(declaration[0], token, importStatement(declaration[1:len(declaration)-1], token.Text))
			declaration = nil
		}
		beforeLast, last = last, token
	}
	return append(out, code[copied:]...)
}

// importStatement binds what stands between the word import and the module's name.
func importStatement(clause []scan.Token, specifier []byte) string {
	// TypeScript's "import type" and "import {type T}" bind nothing.
	if len(clause) > 2 && clause[0].Is("type") && !clause[1].Is(",") {
		return ""
	}
	for i := len(clause) - 2; i > 0; i-- {
		if clause[i].Is("type") && clause[i+1].Kind == scan.Word && !clause[i+1].Is("as") {
			clause = slices.Delete(clause, i, i+1)
		}
	}
	module := fmt.Sprintf("await %s(%s)", cellImport, specifier)
	var bindings []string
	var pattern strings.Builder
	for i, token := range clause {
		switch {
		case token.Depth > 0 && token.Is("as") && i > 0 && !clause[i-1].Is("{") && !clause[i-1].Is(","):
			pattern.WriteString(": ")
		case token.Depth > 0 || token.Is("{"):
			pattern.Write(token.Text)
		case token.Is("}"):
			bindings = append(bindings, pattern.String()+"} = "+module)
		case i == 0 && token.Kind == scan.Word:
			bindings = append(bindings, fmt.Sprintf("{default: %s} = %s", token.Text, module))
		case i > 0 && clause[i-1].Is("as"):
			bindings = append(bindings, fmt.Sprintf("%s = %s", token.Text, module))
		}
	}
	if !slices.ContainsFunc(clause, func(t scan.Token) bool { return t.Is("from") }) {
		return "void " + module + ";"
	}
	return "var " + strings.Join(bindings, ", ") + ";"
}
