package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hutch/hutch/cmd/internal/cli"
)

// history is a conversation as the user saw it, without the tool calls in between.
type history []utterance

type utterance struct {
	// Role is "user" or "assistant", or "context" for a history that was given as plain text.
	Role    string `json:"role"`
	Content string `json:"content"`
}

// storedHistory is the form in which a kept sandbox holds a history. A report has the same two fields.
type storedHistory struct {
	Version int     `json:"version"`
	History history `json:"conversation_history"`
}

// parseHistory takes a whole report, its conversation_history alone, or any other text.
func parseHistory(text string) (history, error) {
	text = strings.TrimSpace(text)
	var stored storedHistory
	var err error
	switch {
	case text == "":
		return history{}, nil
	case text[0] == '{':
		err = json.Unmarshal([]byte(text), &stored)
	case text[0] == '[' && strings.IndexAny(strings.TrimSpace(text[1:]), "{]") == 0: // A transcript may start "[10:42]".
		err = json.Unmarshal([]byte(text), &stored.History)
	default:
		return history{{Role: "context", Content: text}}, nil
	}
	const remedy = `give the output of "hutch-agent code --json", a list of {"role", "content"}, or plain text`
	switch {
	case stored.Version > reportVersion:
		return nil, cli.UsageError("the history has format version %d, and this program reads %d: upgrade it", stored.Version, reportVersion)
	case err != nil:
		return nil, cli.UsageError("the history is malformed (%v): %s", err, remedy)
	case stored.History == nil:
		return nil, cli.UsageError("the history has no conversation_history: %s", remedy)
	}
	for i, said := range stored.History {
		if said.Role == "" {
			return nil, cli.UsageError("entry %d of the history has no role: %s", i+1, remedy)
		}
	}
	return stored.History, nil
}

// asContextFor puts the history into the first message, where it stays when the new conversation is resumed in turn.
func (h history) asContextFor(prompt string) string {
	if len(h) == 0 {
		return prompt
	}
	var message strings.Builder
	message.WriteString("This continues an earlier conversation, given here for context. Files that it mentions may not be in this sandbox.\n")
	for _, said := range h {
		fmt.Fprintf(&message, "\n<earlier role=%q>\n%s\n</earlier>\n", said.Role, said.Content)
	}
	return message.String() + "\nThe new request follows.\n\n" + prompt
}
