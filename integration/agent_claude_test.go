package integration

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	claudePackage = "@anthropic-ai/claude-code"
	claudeVersion = "2.1.358"
	claudeImage   = "test-claude-code-" + claudeVersion
)

// claudeServer is a scripted Messages API. It is also an npm registry that has the real Claude Code, so that a sandbox
// needs no other server.
type claudeServer struct {
	*countingServer
	mutex  sync.Mutex
	script []fields
	last   fields
	// conversations holds the messages of each request that was answered from the script, as JSON.
	conversations []string
	// withoutProgram leaves the package for this platform out of the registry.
	withoutProgram atomic.Bool
}

func textBlock(text string) fields { return fields{"type": "text", "text": text} }

func toolBlock(name string, input fields) fields {
	return fields{"type": "tool_use", "name": name, "input": input}
}

// withText puts a text before a block, in the same reply.
func withText(text string, block fields) fields {
	block["after"] = textBlock(text)
	return block
}

// retryBlock makes the server answer with an error after which Claude Code tries again.
func retryBlock(status int, kind string) fields { return fields{"status": status, "type": kind} }

// refusalBlock makes the server answer 400.
func refusalBlock() fields { return fields{"type": "error"} }

// play sets the replies to come, one block each, and forgets the requests so far.
func (s *claudeServer) play(blocks ...fields) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.script, s.conversations = blocks, nil
}

// count says how often a text stands in the conversation that the model last saw.
func (s *claudeServer) count(text string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.conversations) == 0 {
		return 0
	}
	return strings.Count(s.conversations[len(s.conversations)-1], strings.Trim(shown(text), `"`))
}

func serveClaude(t *testing.T) *claudeServer {
	s, mux := &claudeServer{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.answer)
	mux.HandleFunc("GET /npm/", func(w http.ResponseWriter, r *http.Request) { s.serveRegistry(t, w, r) })
	s.countingServer = serveOutside(t, mux)
	return s
}

func (s *claudeServer) answer(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model           string
		Messages, Tools []any
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	block := textBlock("An aside.") // Claude Code asks for titles and the like in requests that offer no tools.
	if len(request.Tools) > 0 {
		asked := shown(request.Messages)
		// As a model would, it answers a request that is repeated as it did before.
		if repeated := slices.Contains(s.conversations, asked) && s.last["type"] == "tool_use"; repeated {
			block = s.last
		} else if block = refusalBlock(); len(s.script) > 0 {
			block, s.script = s.script[0], s.script[1:]
		}
		s.conversations, s.last = append(s.conversations, asked), block
	}
	if key := r.Header.Get("X-Api-Key"); err != nil || key != madeUpKey || block["type"] == "error" {
		http.Error(w, shown(fields{"type": "error", "error": fields{"type": "invalid_request_error", "message": "refused for " + key}}), http.StatusBadRequest)
		return
	}
	if status, ok := block["status"].(int); ok {
		http.Error(w, shown(fields{"type": "error", "error": fields{"type": block["type"], "message": "Not now."}}), status)
		return
	}
	streamReply(w, request.Model, block)
}

func streamReply(w http.ResponseWriter, model string, last fields) {
	id, usage, stop := strings.ToLower(rand.Text()), fields{"input_tokens": 10, "output_tokens": 1}, "end_turn"
	events := []fields{
		{"type": "message_start", "message": fields{"id": "msg_" + id, "type": "message", "role": "assistant", "model": model, "content": []any{}, "usage": usage}},
	}
	blocks := []fields{last}
	if text, ok := last["after"].(fields); ok {
		blocks = []fields{text, last}
	}
	for i, block := range blocks {
		start, delta := textBlock(""), fields{"type": "text_delta", "text": block["text"]}
		if block["type"] == "tool_use" {
			start = fields{"type": "tool_use", "id": "toolu_" + id, "name": block["name"], "input": fields{}}
			delta, stop = fields{"type": "input_json_delta", "partial_json": shown(block["input"])}, "tool_use"
		}
		events = append(events,
			fields{"type": "content_block_start", "index": i, "content_block": start},
			fields{"type": "content_block_delta", "index": i, "delta": delta},
			fields{"type": "content_block_stop", "index": i})
	}
	events = append(events, fields{"type": "message_delta", "delta": fields{"stop_reason": stop}, "usage": usage}, fields{"type": "message_stop"})
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], shown(event))
	}
}

// claudeTarballs returns the path of each of the real package's tarballs, by the name of its package.
func claudeTarballs(t *testing.T) map[string]string {
	native := claudePackage + "-linux-" + strings.ReplaceAll(runtime.GOARCH, "amd64", "x64")
	dir := cachedNPM(t, "claude-code-"+claudeVersion, "pack", claudePackage+"@"+claudeVersion, native+"@"+claudeVersion)
	tarballs := map[string]string{}
	for _, name := range []string{claudePackage, native} {
		tarballs[name] = filepath.Join(dir, strings.ReplaceAll(name[1:], "/", "-")+"-"+claudeVersion+".tgz")
	}
	return tarballs
}

func (s *claudeServer) serveRegistry(t *testing.T, w http.ResponseWriter, r *http.Request) {
	name, _, wantsTarball := strings.Cut(strings.TrimPrefix(r.URL.Path, "/npm/"), "/-/")
	tarball, known := claudeTarballs(t)[name]
	switch {
	case !known, name != claudePackage && s.withoutProgram.Load():
		http.NotFound(w, r)
	case wantsTarball:
		http.ServeFile(w, r, tarball)
	default:
		var manifest fields
		printed, err := exec.Command("tar", "--occurrence", "-xzOf", tarball, "package/package.json").Output()
		if err := errors.Join(err, json.Unmarshal(printed, &manifest)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		manifest["hasInstallScript"] = manifest["scripts"] != nil
		// It is by this form of address that npm knows which package a script is of.
		serveNPMVersion(w, r, manifest, "/npm/"+name+"/-/"+path.Base(name)+"-"+claudeVersion+".tgz")
	}
}

var claudeImageBuild sync.Mutex

// needClaudeImage installs the real package into an image of the tests' cache, once.
func needClaudeImage(t *testing.T) {
	t.Helper()
	claudeImageBuild.Lock()
	defer claudeImageBuild.Unlock()
	h := newHome(t, "polyglot")
	if strings.Contains(h.must("image", "ls", "--json"), `"`+claudeImage+`"`) {
		return
	}
	claudeTarballs(t)
	s := serveClaude(t)
	id := h.session("--image", "polyglot", "--user", "root", "--memory", "2g", "--allow-host", s.address(), "--setup-timeout", patience.String(),
		"--setup", "npm install --global --cache /tmp/npm --no-audit --registry "+s.URL+"/npm "+claudePackage+" && rm -r /tmp/npm && claude --version")
	h.must("session", "commit", id, claudeImage)
	h.must("session", "rm", id)
}
