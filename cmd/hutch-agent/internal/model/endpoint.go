package model

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// endpoint carries JSON to a server and back.
type endpoint struct{ client *openai.Client }

func newEndpoint(config Config) endpoint {
	// The SDK retries 429, 5xx and lost connections with growing pauses, and obeys Retry-After.
	options := []option.RequestOption{
		option.WithBaseURL(config.BaseURL.String()), option.WithMaxRetries(config.Retries), option.WithRequestTimeout(config.Timeout),
	}
	if config.Key != "" {
		options = append(options, option.WithAPIKey(config.Key))
	}
	// Not openai.NewClient, which would send whatever else it finds in the environment to any endpoint.
	return endpoint{&openai.Client{Options: options}}
}

// post returns the body of an answer that reports no error.
func (e endpoint) post(ctx context.Context, path string, request any) (body []byte, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	// The SDK knows one shape of error, and only by its status. So each attempt's answer is read here first.
	var refusal *Refusal
	inspect := func(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		refusal = nil
		response, err := next(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if body, err = io.ReadAll(response.Body); err != nil {
			return nil, err
		}
		if refusal = refusalIn(response.StatusCode, body); refusal != nil {
			response.StatusCode = refusal.Status
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	}
	err = e.client.Post(ctx, path, json.RawMessage(encoded), nil, option.WithMiddleware(inspect))
	if refusal != nil {
		return nil, refusal
	}
	return body, err
}
