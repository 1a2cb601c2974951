package scan

import "bytes"

// skipLiteral moves past the literal that starts here, if one does.
func (s *scanner) skipLiteral(first byte) bool {
	switch {
	case s.syntax == Java && s.has(`"""`):
		s.skipQuoted(`"""`, true)
	case s.syntax == C && first == '"' && s.last.Offset+len(s.last.Text) == s.at && bytes.HasSuffix(s.last.Text, []byte("R")):
		s.skipRawCPP()
	case first == '"' || first == '\'':
		s.skipQuoted(string(first), false)
	case s.syntax == Go && first == '`':
		s.at++
		s.skipTo("`")
		s.at++
	case s.syntax != JavaScript:
		return false
	case first == '`':
		s.skipTemplate()
	case first == '}' && len(s.templates) > 0 && s.templates[len(s.templates)-1] == s.depth-1:
		s.templates, s.depth = s.templates[:len(s.templates)-1], s.depth-1
		s.skipTemplate()
	case first == '/' && s.expectsValue():
		s.skipRegexp()
	default:
		return false
	}
	return true
}

func (s *scanner) skipQuoted(quote string, spansLines bool) {
	for s.at += len(quote); s.at < len(s.code); s.at++ {
		switch {
		case s.code[s.at] == '\\':
			s.at++
		case s.code[s.at] == '\n' && !spansLines:
			return
		case s.has(quote):
			s.at += len(quote)
			return
		}
	}
}

// skipRawCPP moves past "tag(...)tag".
func (s *scanner) skipRawCPP() {
	const longestTag = 16
	tag, _, _ := bytes.Cut(s.code[s.at+1:min(len(s.code), s.at+2+longestTag)], []byte("("))
	end := ")" + string(tag) + `"`
	s.skipTo(end)
	s.at += len(end)
}

// skipTemplate moves to the end of a template, or into its next ${.
func (s *scanner) skipTemplate() {
	for s.at++; s.at < len(s.code); s.at++ {
		switch {
		case s.code[s.at] == '\\':
			s.at++
		case s.code[s.at] == '`':
			s.at++
			return
		case s.has("${") && len(s.templates) < maxTemplates:
			s.templates, s.depth = append(s.templates, s.depth), s.depth+1
			s.at += len("${")
			return
		}
	}
}

// expectsValue reports whether a slash here starts a regular expression and is no division.
func (s *scanner) expectsValue() bool {
	switch s.last.Kind {
	case Literal:
		return bytes.HasSuffix(s.last.Text, []byte("${"))
	case Word:
		switch string(s.last.Text) {
		case "return", "typeof", "case", "in", "of", "else", "do", "void", "await", "yield", "throw":
			return true
		}
		return false
	default:
		afterIncrement := s.last.Offset > 0 && (s.last.Is("+") || s.last.Is("-")) && s.code[s.last.Offset-1] == s.last.Text[0]
		return !s.last.Is(")") && !s.last.Is("]") && !afterIncrement
	}
}

func (s *scanner) skipRegexp() {
	inClass := false
	for s.at++; s.at < len(s.code) && s.code[s.at] != '\n'; s.at++ {
		switch s.code[s.at] {
		case '\\':
			s.at++
		case '[':
			inClass = true
		case ']':
			inClass = false
		case '/':
			if !inClass {
				s.at++
				return
			}
		}
	}
}
