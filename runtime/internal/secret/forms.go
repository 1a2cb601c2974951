package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// shortestHidden is for the text that hutch derives from a value. Anything shorter would match by chance.
const shortestHidden = 8

// A form is one way in which a reply may spell a value, with what the sandbox gets in its place.
type form struct {
	text, substitute []byte
	// whole is for base64 that the sandbox chose in part. If it matched the start of other credentials, it would confirm a guess.
	whole bool
}

// forms has the longest first, which wins where two start at one place.
func (e *Exchange) forms() []form {
	forms := slices.Clone(e.credentials)
	for _, s := range e.secrets {
		forms = append(forms, s.forms()...)
	}
	slices.SortStableFunc(forms, func(a, b form) int { return len(b.text) - len(a.text) })
	return forms
}

func (s *Secret) findForms() []form {
	texts := spellings(s.Value)
	if s.Header != "" {
		texts = append(texts, spellings(s.Value[strings.LastIndexByte(s.Value, ' ')+1:])...) // the token after a scheme
	} else if s.Value != "" {
		texts = append(texts, s.Value) // Unlike a header's value, it is no everyday word, however short.
	}
	return formsOf(texts, s.Placeholder)
}

func formsOf(texts []string, substitute string) (forms []form) {
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		forms = append(forms, form{text: []byte(text), substitute: []byte(substitute)})
	}
	return forms
}

// Conceal returns text with the usual spellings of a value replaced.
func Conceal(text, value, substitute string) string {
	return concealed(formsOf(spellings(value), substitute), text)
}

func spellings(value string) []string {
	quoted, _ := json.Marshal(value) // A string cannot fail.
	minimal := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	texts := append(inBase64(value), value, string(quoted[1:len(quoted)-1]), minimal, strings.ReplaceAll(minimal, "/", `\/`))
	if query := url.QueryEscape(value); query != value {
		escape, spaced := regexp.MustCompile("%.."), strings.ReplaceAll(query, "+", "%20")
		for _, inURL := range []string{query, spaced, strings.ReplaceAll(spaced, "%2F", "/"), url.PathEscape(value)} {
			texts = append(texts, inURL, escape.ReplaceAllStringFunc(inURL, strings.ToLower))
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return len(text) < shortestHidden })
}

// inBase64 returns the characters that depend on the value alone, for each of the three places where it can start.
func inBase64(value string) (texts []string) {
	for before := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, before), value...))
		end := (before + len(value)) * 8 / 6
		texts = append(texts, encoded[min((before*8+5)/6, end):end])
	}
	return texts
}

// find returns where the form next starts, or else the length of data.
func (f form) find(data []byte, from int) int {
	const base64Text = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
	for ; from < len(data); from++ {
		found := bytes.Index(data[from:], f.text)
		if found < 0 {
			break
		}
		from += found
		if end := from + len(f.text); !f.whole || end == len(data) || strings.IndexByte(base64Text, data[end]) < 0 {
			return from
		}
	}
	return len(data)
}

// hide calls emit with data up to limit, with its forms replaced. Forms that overlap are replaced as one, or the rest of
// the second would show. So many bytes of data are covered by an earlier replacement, and it returns that for data[limit:].
func hide(forms []form, data []byte, limit, covered int, emit func([]byte)) int {
	next := make([]int, len(forms))
	for i, f := range forms {
		next[i] = f.find(data, 0)
	}
	for len(next) > 0 && slices.Min(next) < limit {
		first := slices.Index(next, slices.Min(next))
		f, start := forms[first], next[first]
		if start >= covered {
			emit(data[covered:start])
			emit(f.substitute)
		}
		covered, next[first] = max(covered, start+len(f.text)), f.find(data, start+1)
	}
	emit(data[min(covered, limit):limit])
	return max(covered-limit, 0)
}

func concealed(forms []form, text string) string {
	var hidden strings.Builder
	hide(forms, []byte(text), len(text), 0, func(piece []byte) { hidden.Write(piece) })
	return hidden.String()
}

// begunAt returns where the end of data could be the start of a form, or else its length.
func begunAt(forms []form, data []byte) int {
	for start := range data {
		if slices.ContainsFunc(forms, func(f form) bool {
			return bytes.HasPrefix(f.text, data[start:]) && (f.whole || len(data)-start < len(f.text))
		}) {
			return start
		}
	}
	return len(data)
}
