package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/openai/openai-go/v3"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/toolbox"
)

const solveInstructions = `Solve the user's problem. Work out and check results by running code; do not guess them.
Before each tool call, say in a sentence what you are about to do and why.
When you have the answer, reply with it and call no tool.
`

// step is one entry of the trace. A reply with several tool calls makes several, which share a number.
type step struct {
	Step        int     `json:"step"`
	Thought     string  `json:"thought"`
	Action      *action `json:"action"`
	Observation string  `json:"observation"`
}

type action struct {
	Tool string `json:"tool"`
	// Arguments is the model's JSON or, where that is malformed, its text.
	Arguments any `json:"arguments"`
}

func (s step) show() {
	if s.Action == nil {
		return
	}
	if s.Thought != "" {
		cli.Notify("step %d: %s", s.Step, s.Thought)
	}
	cli.Notify("step %d: %s %s\n%s", s.Step, s.Action.Tool, s.Action.Arguments, s.Observation)
}

// reasoner alternates between a model's replies and the tool calls in them.
type reasoner struct {
	model    *chatModel
	box      *toolbox.Box
	maxSteps int
	onStep   func(step)
}

func (r reasoner) run(ctx context.Context, problem string) (answer string, err error) {
	tools := r.box.CoreTools()
	request := openai.ChatCompletionNewParams{Messages: []openai.ChatCompletionMessageParamUnion{
		openai.SystemMessage(solveInstructions + r.box.Instructions()),
		openai.UserMessage(problem),
	}}
	if request.Tools, err = declareTools(tools); err != nil {
		return "", err
	}
	for number := 1; number <= r.maxSteps; number++ {
		choice, err := r.model.reply(ctx, request)
		if err != nil {
			return "", err
		}
		message := choice.Message
		thought := strings.TrimSpace(reasoningOf(message) + "\n" + message.Content)
		if len(message.ToolCalls) == 0 {
			r.onStep(step{Step: number, Thought: thought})
			return message.Content, checkAnswer(choice)
		}
		request.Messages = append(request.Messages, repeatable(message, number))
		for i, call := range message.ToolCalls {
			observation := observe(ctx, tools, call.Function.Name, call.Function.Arguments)
			request.Messages = append(request.Messages, openai.ToolMessage(observation, callID(call, number, i)))
			taken := &action{Tool: call.Function.Name, Arguments: call.Function.Arguments}
			if json.Valid([]byte(call.Function.Arguments)) {
				taken.Arguments = json.RawMessage(call.Function.Arguments)
			}
			r.onStep(step{Step: number, Thought: thought, Action: taken, Observation: observation})
			if thought = ""; ctx.Err() != nil {
				return "", ctx.Err()
			}
		}
	}
	return "", failure("step_limit", "the model had no answer after %d steps: raise --max-steps", r.maxSteps)
}

func observe(ctx context.Context, tools []toolbox.Tool, name, arguments string) string {
	var names []string
	for _, tool := range tools {
		if tool.Name == name {
			return tool.Call(ctx, []byte(arguments)).Text
		}
		names = append(names, tool.Name)
	}
	return fmt.Sprintf("There is no tool %.80q. The tools are %s.", name, strings.Join(names, ", "))
}

func checkAnswer(choice openai.ChatCompletionChoice) error {
	switch {
	case choice.Message.Refusal != "":
		return failure("model_error", "the model refused: %s", choice.Message.Refusal)
	case choice.FinishReason == "length", choice.FinishReason == "content_filter":
		return failure("model_error", "the endpoint cut the answer short (%s): ask for less, or choose another --model", choice.FinishReason)
	case strings.TrimSpace(choice.Message.Content) == "":
		return failure("model_error", "the model replied with nothing: check that the --model can call tools")
	}
	return nil
}

// repeatable returns a message of the model's in a form that the endpoint will take back. Some refuse a conversation
// that holds malformed arguments, or a call without an id, even when they wrote it themselves.
func repeatable(message openai.ChatCompletionMessage, number int) openai.ChatCompletionMessageParamUnion {
	repeated := openai.AssistantMessage(message.Content)
	for i, call := range message.ToolCalls {
		function := openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Function.Name, Arguments: call.Function.Arguments}
		if json.Unmarshal([]byte(function.Arguments), new(map[string]any)) != nil {
			function.Arguments = "{}"
		}
		repeated.OfAssistant.ToolCalls = append(repeated.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{ID: callID(call, number, i), Function: function},
		})
	}
	return repeated
}

func callID(call openai.ChatCompletionMessageToolCallUnion, number, index int) string {
	return cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", number, index))
}

// reasoningOf returns the thinking that some endpoints put beside a message, under either of its usual names.
func reasoningOf(message openai.ChatCompletionMessage) string {
	var extra struct {
		Reasoning        string `json:"reasoning"`
		ReasoningContent string `json:"reasoning_content"`
	}
	_ = json.Unmarshal([]byte(message.RawJSON()), &extra) // Reasoning in another shape is only missed in the trace.
	return cmp.Or(extra.ReasoningContent, extra.Reasoning)
}
