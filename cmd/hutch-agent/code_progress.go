package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/hutch/hutch/cmd/internal/cli"
)

// progress tells a person on stderr what a turn is doing, in a line for each thing.
type progress struct {
	quiet bool
	key   secret
	// held is the model's last text. If no more work follows, it is the response, which goes to stdout instead.
	held string
	// background describes the work that Claude Code will wait for.
	background []string
}

func (p *progress) say(format string, args ...any) {
	if p.quiet {
		return
	}
	// The key is hidden first, since the cut could leave a part of it.
	text := strings.Join(strings.Fields(p.key.hide(fmt.Sprintf(format, args...))), " ")
	line := fmt.Sprintf("%.200s", text)
	if line != text {
		line += "..."
	}
	cli.Notify("%s", line)
}

func (p *progress) show(e event) {
	switch {
	case e.Type == "result" && len(p.background) > 0:
		p.flush()
		p.say("waiting for work in the background: %s", strings.Join(p.background, "; "))
	case e.Type == "result":
		p.held = ""
	case e.Subtype == "background_tasks_changed":
		p.background = nil
		for _, task := range e.Tasks {
			p.background = append(p.background, task.Description)
		}
	case e.Subtype == "api_retry" && e.ErrorStatus == 0:
		p.say("no answer from the API: retry %d of %d", e.Attempt, e.MaxRetries)
	case e.Subtype == "api_retry" && e.ErrorStatus == http.StatusUnauthorized: // The retries take minutes.
		p.say("the API refused the key, so check $%s: retry %d of %d", keyVariable, e.Attempt, e.MaxRetries)
	case e.Subtype == "api_retry":
		p.say("the API answered %d (%s): retry %d of %d", e.ErrorStatus, e.Error, e.Attempt, e.MaxRetries)
	}
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "text" && e.Type == "assistant":
			p.flush()
			p.held = block.Text
		case block.Type == "tool_use":
			p.flush()
			p.say("%s: %s", block.Name, subjectOf(block.Input))
		case block.Type == "tool_result" && block.IsError:
			p.say("failed: %s", outputOf(block.Content))
		}
	}
}

func (p *progress) flush() {
	if strings.TrimSpace(p.held) != "" {
		p.say("%s", p.held)
	}
	p.held = ""
}

// subjectOf returns the argument that says most about a call, or all of them for a tool that has none of the usual.
func subjectOf(input json.RawMessage) string {
	var usual struct {
		Command, Pattern, URL, Query, Description string
		FilePath                                  string `json:"file_path"`
	}
	_ = json.Unmarshal(input, &usual) // One of another type stays empty.
	return cmp.Or(usual.Command, usual.FilePath, usual.Pattern, usual.URL, usual.Query, usual.Description, string(input))
}

func outputOf(content json.RawMessage) (text string) {
	var blocks []contentBlock
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &blocks) == nil && len(blocks) > 0 {
		return blocks[0].Text
	}
	return text
}
