// Package model holds a conversation with a model that calls tools, over either of OpenAI's APIs. Start at [Start].
//
// Many providers speak these APIs, and each adds fields that it wants back. So what a model wrote is kept as the JSON
// that it came as, and is never rebuilt from the fields known here.
package model

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"time"
)

// API is a protocol for talking to a model.
type API string

// The APIs are OpenAI's Chat Completions and Responses.
const (
	Chat      API = "chat"
	Responses API = "responses"
)

// DefaultAPI is Responses for OpenAI, whose newest models call tools through no other, and else the one that most speak.
func DefaultAPI(base *url.URL) API {
	if strings.HasSuffix("."+strings.ToLower(base.Hostname()), ".api.openai.com") { // It has regions, such as eu.
		return Responses
	}
	return Chat
}

// Config says which model to ask, and how.
type Config struct {
	Model   string
	API     API
	BaseURL *url.URL
	// Key is empty for a server that needs none.
	Key     string
	Retries int
	// Timeout is for each attempt.
	Timeout time.Duration
}

// Tool is a function that the model may call. Parameters marshals to a JSON schema.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Parameters  any    `json:"parameters"`
}

// Reply is one turn of the model's.
type Reply struct {
	Text, Reasoning, Refusal string
	Calls                    []Call
	// CutShort is the server's reason, if it stopped the model.
	CutShort string
	Usage    Usage
}

// Call asks for a Tool. Its Arguments are as the model wrote them, and so may be malformed.
type Call struct{ ID, Tool, Arguments string }

// Usage counts tokens.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

// Conversation is all that was said so far. The server is asked to keep none of it.
type Conversation interface {
	// Next asks for a Reply, each of whose calls needs an Answer before the next. What the server refused is a [Refusal].
	Next(ctx context.Context) (Reply, error)
	Answer(call Call, output string)
}

// Start returns a Conversation that has its first message. It sends nothing yet.
func Start(config Config, instructions, prompt string, tools []Tool) Conversation {
	if config.API == Responses {
		return startResponses(config, instructions, prompt, tools)
	}
	return startChat(config, instructions, prompt, tools)
}

// object is JSON of the model's, with every field that it has.
type object map[string]json.RawMessage

// text returns a field that is a string, or else nothing.
func (o object) text(name string) (text string) {
	_ = json.Unmarshal(o[name], &text)
	return text
}

func (o object) set(name string, value any) {
	o[name], _ = json.Marshal(value) // The values are strings, and JSON that was parsed.
}

// textOr returns a field that a server needs back. If the server left it out, it gets the fallback.
func (o object) textOr(name, fallback string) string {
	if o.text(name) == "" {
		o.set(name, fallback)
	}
	return o.text(name)
}

// takeArguments returns a function's arguments, and replaces malformed ones: some servers refuse a conversation that
// holds those, even when they wrote it themselves.
func (o object) takeArguments() string {
	written := o.text("arguments")
	if strings.HasPrefix(string(o["arguments"]), "{") { // The object itself, in place of a string that holds it.
		written = string(o["arguments"])
	}
	var parsed object
	if json.Unmarshal([]byte(written), &parsed) != nil || parsed == nil {
		o.set("arguments", "{}")
	}
	return written
}
