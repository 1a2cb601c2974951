package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-agent/internal/model"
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
	config   model.Config
	box      *toolbox.Box
	maxSteps int
	onStep   func(step)
	usage    model.Usage
}

func (r *reasoner) run(ctx context.Context, problem string) (answer string, err error) {
	tools := r.box.CoreTools()
	conversation := model.Start(r.config, solveInstructions+r.box.Instructions(), problem, declare(tools))
	for number := 1; number <= r.maxSteps; number++ {
		reply, err := conversation.Next(ctx)
		if ctx.Err() != nil {
			return "", ctx.Err()
		} else if err != nil {
			return "", explainRequest(err, r.config)
		}
		r.usage.InputTokens += reply.Usage.InputTokens
		r.usage.OutputTokens += reply.Usage.OutputTokens
		thought := strings.TrimSpace(reply.Reasoning + "\n" + reply.Text)
		if len(reply.Calls) == 0 {
			r.onStep(step{Step: number, Thought: thought})
			return reply.Text, checkAnswer(reply)
		}
		for _, call := range reply.Calls {
			observation := observe(ctx, tools, call.Tool, call.Arguments)
			conversation.Answer(call, observation)
			taken := &action{Tool: call.Tool, Arguments: call.Arguments}
			if json.Valid([]byte(call.Arguments)) {
				taken.Arguments = json.RawMessage(call.Arguments)
			}
			r.onStep(step{Step: number, Thought: thought, Action: taken, Observation: observation})
			if thought = ""; ctx.Err() != nil {
				return "", ctx.Err()
			}
		}
	}
	return "", failure("step_limit", "the model had no answer after %d steps: raise --max-steps", r.maxSteps)
}

func declare(tools []toolbox.Tool) (declared []model.Tool) {
	for _, tool := range tools {
		declared = append(declared, model.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Input})
	}
	return declared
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
