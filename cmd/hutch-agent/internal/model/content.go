package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

// content is a string or a list of typed parts, sorted by what each part is.
type content struct{ text, reasoning, refusal string }

// readContent passes over parts that hold no words, such as images and references.
func readContent(raw json.RawMessage) (c content) {
	var parts []object
	if json.Unmarshal(raw, &c.text) == nil || json.Unmarshal(raw, &parts) != nil {
		return c
	}
	var text, reasoning, refusal strings.Builder
	for _, part := range parts {
		switch part.text("type") {
		case "thinking":
			reasoning.WriteString(readContent(part["thinking"]).text)
		case "reasoning", "reasoning_text", "summary_text":
			reasoning.WriteString(readContent(part["summary"]).reasoning + part.text("text") + "\n")
		case "refusal":
			refusal.WriteString(part.text("refusal"))
		default:
			text.WriteString(part.text("text"))
		}
	}
	return content{text.String(), strings.TrimSpace(reasoning.String()), refusal.String()}
}

func joinLines(first, second string) string {
	if first == "" || second == "" {
		return cmp.Or(first, second)
	}
	return first + "\n" + second
}
