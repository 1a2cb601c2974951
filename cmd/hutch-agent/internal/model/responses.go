package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// responses is a Conversation over the Responses API. It marshals to its next request.
type responses struct {
	endpoint     endpoint
	Model        string          `json:"model"`
	Instructions string          `json:"instructions"`
	Input        []any           `json:"input"`
	Tools        []responsesTool `json:"tools"`
	// Store stays false. The model's reasoning then comes encrypted, and goes back with the rest of its output.
	Store bool `json:"store"`
}

type responsesTool struct {
	Type string `json:"type"`
	Tool
	// Strict stays false. Left out, it makes every argument required, and the model has to invent a session's id.
	Strict bool `json:"strict"`
}

func startResponses(config Config, instructions, prompt string, tools []Tool) *responses {
	r := &responses{endpoint: newEndpoint(config), Model: config.Model, Instructions: instructions}
	r.Input = []any{map[string]string{"role": "user", "content": prompt}}
	for _, tool := range tools {
		r.Tools = append(r.Tools, responsesTool{Type: "function", Tool: tool})
	}
	return r
}

func (r *responses) Next(ctx context.Context) (Reply, error) {
	body, err := r.endpoint.post(ctx, "responses", r)
	if err != nil {
		return Reply{}, err
	}
	var response struct {
		Status     string
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Output     []object
		Usage      Usage
	}
	if json.Unmarshal(body, &response) != nil || response.Output == nil {
		return Reply{}, notAReply(body)
	}
	reply := Reply{Usage: response.Usage}
	if response.Status != "completed" {
		reply.CutShort = cmp.Or(response.Incomplete.Reason, response.Status)
	}
	for _, item := range response.Output {
		said := readContent(item["content"])
		switch item.text("type") {
		case "message":
			reply.Text, reply.Refusal = joinLines(reply.Text, said.text), joinLines(reply.Refusal, said.refusal)
		case "reasoning":
			reply.Reasoning = joinLines(reply.Reasoning, cmp.Or(readContent(item["summary"]).reasoning, said.reasoning))
		case "function_call":
			id := item.textOr("call_id", fmt.Sprintf("call_%d", len(r.Input)))
			reply.Calls = append(reply.Calls, Call{ID: id, Tool: item.text("name"), Arguments: item.takeArguments()})
		}
		r.Input = append(r.Input, item)
	}
	return reply, nil
}

func (r *responses) Answer(call Call, output string) {
	r.Input = append(r.Input, map[string]string{"type": "function_call_output", "call_id": call.ID, "output": output})
}
