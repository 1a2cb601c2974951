package main

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-agent/internal/model"
)

// explainRequest turns the error of a request into the server's words and a remedy.
func explainRequest(err error, config model.Config) error {
	host := config.BaseURL.Host
	refusal, refused := errors.AsType[*model.Refusal](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return failure("model_error", "%s did not answer in time: raise --request-timeout", host)
	case !refused:
		return failure("model_error", "no answer from %s: %v: check --base-url", host, err)
	}
	// The key is hidden first, since the cut could leave a part of it.
	return failure("model_error", "%s answered %d (%.2000s): %s", host, refusal.Status, secret(config.Key).hide(refusal.Words), remedyFor(refusal, config.API))
}

func remedyFor(refusal *model.Refusal, api model.API) string {
	switch status := refusal.Status; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return "try again later, or raise --retries"
	case status == http.StatusPaymentRequired:
		return "check the account's credit"
	// Gemini and xAI answer 400 to a wrong key.
	case status == http.StatusUnauthorized, status == http.StatusForbidden, strings.Contains(refusal.Words, "API key"):
		return "check $OPENAI_API_KEY"
	case api == model.Chat && strings.Contains(refusal.Words, "v1/responses"):
		return "pass --api responses"
	}
	return "check --model, --base-url and --api"
}

// checkAnswer says why a reply without calls is no answer.
func checkAnswer(reply model.Reply) error {
	switch {
	case reply.Refusal != "":
		return failure("model_error", "the model refused: %s", reply.Refusal)
	case reply.CutShort != "":
		return failure("model_error", "the endpoint cut the answer short (%s): ask for less, or choose another --model", reply.CutShort)
	case strings.TrimSpace(reply.Text) == "":
		return failure("model_error", "the model replied with nothing: check that the --model can call tools")
	}
	return nil
}
