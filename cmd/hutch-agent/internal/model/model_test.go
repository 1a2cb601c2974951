package model

import (
	"net/url"
	"testing"
)

func TestDefaultAPI(t *testing.T) {
	for host, want := range map[string]API{
		"api.openai.com":              Responses,
		"API.OpenAI.com:443":          Responses,
		"eu.api.openai.com":           Responses,
		"myapi.openai.com":            Chat,
		"api.openai.com.example.test": Chat,
		"localhost:8000":              Chat,
	} {
		if got := DefaultAPI(&url.URL{Scheme: "https", Host: host}); got != want {
			t.Errorf("%s gave %s", host, got)
		}
	}
}
