package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Refusal is a server's answer that holds no reply of the model's.
type Refusal struct {
	// Status is HTTP's. An error that came in a 200 has the status that it names, if it names one.
	Status int
	// Words are the server's own, of any length. They may quote the key.
	Words string
}

func (r *Refusal) Error() string { return fmt.Sprintf("the server answered %d", r.Status) }

// refusalIn returns nil for an answer that reports no error.
func refusalIn(status int, body []byte) *Refusal {
	if status >= http.StatusMultipleChoices {
		return &Refusal{status, cmp.Or(wordsOf(body), http.StatusText(status))}
	}
	// A gateway sends its 200 as the model starts, and so has only the body for what goes wrong after that.
	var answer struct {
		Error   any
		Choices []struct{ Error any }
	}
	_ = json.Unmarshal(body, &answer) // A body of another shape is found to be no reply.
	reported := answer.Error
	if len(answer.Choices) > 0 && reported == nil {
		reported = answer.Choices[0].Error
	}
	said := messagesIn(reported)
	if len(said) == 0 {
		return nil
	}
	details, _ := reported.(map[string]any)
	if code, _ := details["code"].(float64); code >= http.StatusBadRequest && http.StatusText(int(code)) != "" {
		status = int(code)
	}
	return &Refusal{status, strings.Join(said, ": ")}
}

func notAReply(body []byte) error {
	return &Refusal{http.StatusOK, cmp.Or(wordsOf(body), "an empty body")}
}

// wordsOf returns the messages in a body or, if it has none in a known place, all of it on one line.
func wordsOf(body []byte) string {
	var parsed any
	_ = json.Unmarshal(body, &parsed) // A proxy answers with text or HTML.
	return cmp.Or(strings.Join(messagesIn(parsed), ": "), strings.Join(strings.Fields(string(body)), " "))
}

func messagesIn(value any) (messages []string) {
	switch value := value.(type) {
	case string:
		if text := strings.TrimSpace(value); text != "" {
			messages = []string{text}
		}
	case []any:
		for _, element := range value {
			messages = append(messages, messagesIn(element)...)
		}
	case map[string]any:
		// In metadata.raw, OpenRouter passes on what the model's own provider said.
		for _, name := range []string{"error", "message", "detail", "metadata", "raw"} {
			messages = append(messages, messagesIn(value[name])...)
		}
	}
	return slices.Compact(messages)
}
