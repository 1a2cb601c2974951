package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/hutch/hutch/cmd/internal/toolbox"
)

// chatModel is a model behind an endpoint that speaks OpenAI's chat completions.
type chatModel struct {
	name  string
	base  *url.URL
	chat  openai.ChatCompletionService
	usage tokenUsage
}

type tokenUsage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

func newChatModel(name string, base *url.URL, key secret, retries int, timeout time.Duration) *chatModel {
	// The SDK retries 429, 5xx and lost connections with growing pauses, and obeys Retry-After.
	options := []option.RequestOption{option.WithBaseURL(base.String()), option.WithMaxRetries(retries), option.WithRequestTimeout(timeout)}
	if key != "" {
		options = append(options, option.WithAPIKey(string(key)))
	}
	// Not openai.NewClient, which would send whatever else it finds in the environment to any endpoint.
	return &chatModel{name: name, base: base, chat: openai.NewChatCompletionService(options...)}
}

// reply returns the model's next message.
func (m *chatModel) reply(ctx context.Context, request openai.ChatCompletionNewParams) (openai.ChatCompletionChoice, error) {
	request.Model = m.name
	completion, err := m.chat.New(ctx, request)
	switch {
	case ctx.Err() != nil:
		return openai.ChatCompletionChoice{}, ctx.Err()
	case err != nil:
		return openai.ChatCompletionChoice{}, m.explain(err)
	case completion == nil || len(completion.Choices) == 0:
		return openai.ChatCompletionChoice{}, failure("model_error", "%s answered with no chat completion: check --base-url", m.base.Host)
	}
	m.usage.InputTokens += completion.Usage.PromptTokens
	m.usage.OutputTokens += completion.Usage.CompletionTokens
	return completion.Choices[0], nil
}

func (m *chatModel) explain(err error) error {
	refusal, refused := errors.AsType[*openai.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return failure("model_error", "%s did not answer in time: raise --request-timeout", m.base.Host)
	case !refused:
		return failure("model_error", "no answer from %s: %v: check --base-url", m.base.Host, err)
	}
	remedy := "check --model and --base-url"
	switch code := refusal.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		remedy = "check $OPENAI_API_KEY"
	case code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		remedy = "try again later, or raise --retries"
	}
	return failure("model_error", "%s answered %d (%.2000s): %s", m.base.Host, refusal.StatusCode,
		cmp.Or(refusal.Message, http.StatusText(refusal.StatusCode)), remedy)
}

func declareTools(tools []toolbox.Tool) ([]openai.ChatCompletionToolUnionParam, error) {
	var declared []openai.ChatCompletionToolUnionParam
	for _, tool := range tools {
		function := openai.FunctionDefinitionParam{Name: tool.Name, Description: openai.String(tool.Description)}
		schema, err := json.Marshal(tool.Input)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(schema, &function.Parameters); err != nil {
			return nil, err
		}
		declared = append(declared, openai.ChatCompletionFunctionTool(function))
	}
	return declared, nil
}
