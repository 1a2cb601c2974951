// Package scan splits source code with C-like syntax into tokens, well enough to find declarations. It takes any bytes,
// in time that is linear in their number, and leaves errors to the compiler.
package scan

import (
	"bytes"
	"iter"
)

// Syntax chooses which literals there are.
type Syntax int

// The syntaxes. C covers C++.
const (
	C Syntax = iota
	Go
	Java
	JavaScript
)

// Kind is a class of tokens.
type Kind int

// Punctuation is one byte. A Word is a name, a keyword or a number. A Literal is a string or a regular expression.
const (
	Punctuation Kind = iota
	Word
	Literal
)

// Token is a piece of source that is neither space nor comment.
type Token struct {
	Kind   Kind
	Text   []byte
	Offset int
	// Depth counts the brackets of any shape around the token. A bracket is outside itself.
	Depth      int
	StartsLine bool
}

// Is reports whether the token is this word or punctuation.
func (t Token) Is(text string) bool { return string(t.Text) == text }

// maxTemplates bounds the nesting of JavaScript's `${...}`.
const maxTemplates = 1000

type scanner struct {
	code      []byte
	syntax    Syntax
	at, depth int
	last      Token
	// templates holds the depth at which each open ${ began.
	templates []int
}

// Tokens returns the tokens of code, in order.
func Tokens(code []byte, syntax Syntax) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		s := scanner{code: code, syntax: syntax}
		if s.has("\ufeff") {
			s.at = len("\ufeff")
		}
		if s.has("#!") {
			s.skipTo("\n")
		}
		for {
			startsLine := s.skipSpace()
			if s.at >= len(code) {
				return
			}
			start, depth := s.at, s.depth
			kind := s.advance()
			s.at = min(s.at, len(code))
			s.last = Token{Kind: kind, Text: code[start:s.at], Offset: start, Depth: min(depth, s.depth), StartsLine: startsLine}
			if !yield(s.last) {
				return
			}
		}
	}
}

func (s *scanner) has(text string) bool {
	return len(s.code)-s.at >= len(text) && string(s.code[s.at:s.at+len(text)]) == text
}

// skipTo stops before the text, or at the end.
func (s *scanner) skipTo(text string) {
	if found := bytes.Index(s.code[s.at:], []byte(text)); found >= 0 {
		s.at += found
	} else {
		s.at = len(s.code)
	}
}

func (s *scanner) skipSpace() (sawNewline bool) {
	for s.at < len(s.code) {
		switch {
		case s.code[s.at] <= ' ':
			sawNewline = sawNewline || s.code[s.at] == '\n'
			s.at++
		case s.has("//"):
			s.skipTo("\n")
		case s.has("/*"):
			s.at += len("/*")
			s.skipTo("*/")
			s.at += len("*/")
		default:
			return sawNewline
		}
	}
	return sawNewline
}

func (s *scanner) advance() Kind {
	first := s.code[s.at]
	if isWordByte(first) {
		// In C++, 1'000 is one number.
		isNumber := s.syntax == C && '0' <= first && first <= '9'
		for s.at < len(s.code) && (isWordByte(s.code[s.at]) || isNumber && s.code[s.at] == '\'') {
			s.at++
		}
		return Word
	}
	if s.skipLiteral(first) {
		return Literal
	}
	s.at++
	switch first {
	case '(', '[', '{':
		s.depth++
	case ')', ']', '}':
		s.depth = max(0, s.depth-1)
	}
	return Punctuation
}

func isWordByte(b byte) bool {
	return 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '$' || b >= 0x80
}
