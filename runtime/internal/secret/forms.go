package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// shortestHidden is for the text that hutch derives from a value. Anything shorter would match by chance.
const shortestHidden = 8

// A form is one way in which a reply may spell a value, with what the sandbox gets in its place.
type form struct{ text, substitute []byte }

// forms has the longest first, which wins where two start at one place.
func (e *Exchange) forms() []form {
	forms := slices.Clone(e.credentials)
	for _, s := range e.secrets {
		for _, text := range s.spellings() {
			if !slices.ContainsFunc(forms, func(f form) bool { return string(f.text) == text }) {
				forms = append(forms, form{[]byte(text), []byte(s.Placeholder)})
			}
		}
	}
	slices.SortStableFunc(forms, func(a, b form) int { return len(b.text) - len(a.text) })
	return forms
}

func (s *Secret) spellings() []string {
	quoted, _ := json.Marshal(s.Value) // A string cannot fail.
	inJSON := string(quoted[1 : len(quoted)-1])
	minimal := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s.Value)
	derived := []string{s.Value, url.QueryEscape(s.Value), inJSON, minimal, strings.ReplaceAll(minimal, "/", `\/`)}
	if s.Header != "" {
		derived = append(derived, s.Value[strings.LastIndexByte(s.Value, ' ')+1:]) // the token after a scheme
	}
	if s.sentInBasic.Load() {
		derived = append(derived, inBase64(s.Value)...)
	}
	derived = slices.DeleteFunc(derived, func(text string) bool { return len(text) < shortestHidden })
	// A header's value may be an everyday word or number, which replies must keep.
	if s.Header == "" && s.Value != "" {
		derived = append(derived, s.Value)
	}
	return derived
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

// hide calls emit with the pieces of data, its forms replaced, as far as limit or the end of a form that starts before
// that. It returns the rest.
func hide(forms []form, data []byte, limit int, emit func([]byte)) []byte {
	next := make([]int, len(forms)) // where each form next occurs, so that none is searched for twice
	for i := range next {
		next[i] = -1
	}
	for at := 0; ; {
		first, start := -1, limit
		for i, f := range forms {
			if next[i] < at {
				next[i] = len(data)
				if found := bytes.Index(data[at:], f.text); found >= 0 {
					next[i] = at + found
				}
			}
			if next[i] < start {
				first, start = i, next[i]
			}
		}
		if emit(data[at:max(at, start)]); first < 0 {
			return data[max(at, start):]
		}
		emit(forms[first].substitute)
		at = start + len(forms[first].text)
	}
}

// begunAt returns where the end of data could be the start of a form, or else its length.
func begunAt(forms []form, data []byte) int {
	for start := range data {
		if slices.ContainsFunc(forms, func(f form) bool { return len(data)-start < len(f.text) && bytes.HasPrefix(f.text, data[start:]) }) {
			return start
		}
	}
	return len(data)
}
