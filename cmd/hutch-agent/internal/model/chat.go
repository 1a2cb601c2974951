package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// chat is a Conversation over Chat Completions. It marshals to its next request.
type chat struct {
	endpoint endpoint
	Model    string `json:"model"`
	Messages []any  `json:"messages"`
	Tools    []any  `json:"tools"`
}

// interruptions are the reasons to finish that are not the model's own, by OpenAI's, Mistral's and DeepSeek's names.
var interruptions = []string{"length", "content_filter", "model_length", "error", "insufficient_system_resource"}

func startChat(config Config, instructions, prompt string, tools []Tool) *chat {
	c := &chat{endpoint: newEndpoint(config), Model: config.Model, Messages: []any{
		map[string]string{"role": "system", "content": instructions},
		map[string]string{"role": "user", "content": prompt},
	}}
	for _, tool := range tools {
		c.Tools = append(c.Tools, map[string]any{"type": "function", "function": tool})
	}
	return c
}

func (c *chat) Next(ctx context.Context) (Reply, error) {
	body, err := c.endpoint.post(ctx, "chat/completions", c)
	if err != nil {
		return Reply{}, err
	}
	var completion struct {
		Choices []struct {
			Message      object
			FinishReason string `json:"finish_reason"`
		}
		Usage struct {
			InputTokens  int64 `json:"prompt_tokens"`
			OutputTokens int64 `json:"completion_tokens"`
		}
	}
	if json.Unmarshal(body, &completion) != nil || len(completion.Choices) == 0 {
		return Reply{}, notAReply(body)
	}
	choice := completion.Choices[0]
	message, said := choice.Message, readContent(choice.Message["content"])
	reply := Reply{
		Text:      said.text,
		Reasoning: cmp.Or(message.text("reasoning_content"), message.text("reasoning"), said.reasoning),
		Refusal:   cmp.Or(message.text("refusal"), said.refusal),
		Usage:     Usage(completion.Usage),
	}
	if slices.Contains(interruptions, choice.FinishReason) {
		reply.CutShort = choice.FinishReason
	}
	if message["tool_calls"] != nil {
		if reply.Calls, err = c.takeCalls(message); err != nil {
			return Reply{}, notAReply(body)
		}
	}
	c.Messages = append(c.Messages, message)
	return reply, nil
}

// takeCalls returns a message's calls, and adds what a server needs to take the message back.
func (c *chat) takeCalls(message object) (calls []Call, err error) {
	var written []object
	if err := json.Unmarshal(message["tool_calls"], &written); err != nil {
		return nil, err
	}
	for i, call := range written {
		function := object{}
		if err := json.Unmarshal(call["function"], &function); err != nil || function == nil {
			return nil, fmt.Errorf("call %d has no function", i)
		}
		id := call.textOr("id", fmt.Sprintf("call_%d_%d", len(c.Messages), i))
		calls = append(calls, Call{ID: id, Tool: function.text("name"), Arguments: function.takeArguments()})
		call.textOr("type", "function")
		call.set("function", function)
	}
	message.textOr("role", "assistant")
	message.set("tool_calls", written)
	return calls, nil
}

func (c *chat) Answer(call Call, output string) {
	c.Messages = append(c.Messages, map[string]string{"role": "tool", "tool_call_id": call.ID, "content": output})
}
