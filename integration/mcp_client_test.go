package integration

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const mcpClientVersion = "2.6.0"

// mcpClient is the official TypeScript client, connected to "hutch mcp". It checks each reply against the tool's schema.
type mcpClient struct {
	t       *testing.T
	stdin   io.Writer
	replies *json.Decoder
	lastID  int
	// close disconnects as a client does, and waits. The end of the test calls it too.
	close func()

	server struct {
		PID          int
		Instructions string
	}
	tools []mcpTool
}

type mcpTool struct {
	Name, Description         string
	InputSchema, OutputSchema any
	Annotations               struct{ ReadOnlyHint bool }
}

// toolReply is what a tool answered. The result is its structured content or, unless structured is set, from its _meta.
type toolReply struct {
	result
	structured bool
	IsError    bool
	Content    []struct {
		Type, Text, MIMEType, URI, Name string
		Data                            []byte
	}
}

func (r toolReply) text() string { return r.Content[0].Text }

func (h *home) startMCP(flags ...string) *mcpClient {
	h.t.Helper()
	check(h.t, buildSiblings())
	packages := cachedNPM(h.t, "mcp-client-"+mcpClientVersion, "install", "@modelcontextprotocol/client@"+mcpClientVersion)
	script, err := filepath.Abs("testdata/mcp_client.mjs")
	check(h.t, err)
	cmd := h.lasting(append([]string{script, h.Binary, "mcp"}, flags...)...)
	cmd.Path, cmd.Env, cmd.Stderr = needProgram(h.t, "node"), append(cmd.Env, "PACKAGES="+packages), os.Stderr
	stdin, err := cmd.StdinPipe()
	check(h.t, err)
	stdout, err := cmd.StdoutPipe()
	check(h.t, err)
	check(h.t, cmd.Start())

	c := &mcpClient{t: h.t, stdin: stdin, replies: json.NewDecoder(stdout)}
	c.close = sync.OnceFunc(func() {
		_ = stdin.Close()
		check(h.t, cmd.Wait())
	})
	h.t.Cleanup(c.close)
	c.mustReceive(0, &c.server)
	var listed struct{ Tools []mcpTool }
	c.mustReceive(c.send("listTools", fields{}), &listed)
	c.tools = listed.Tools
	return c
}

// send calls a method of the client, and returns the call's id at once.
func (c *mcpClient) send(method string, params fields) int {
	c.t.Helper()
	c.lastID++
	check(c.t, json.NewEncoder(c.stdin).Encode(fields{"id": c.lastID, "method": method, "params": params}))
	return c.lastID
}

func (c *mcpClient) cancel(id int) {
	c.t.Helper()
	check(c.t, json.NewEncoder(c.stdin).Encode(fields{"cancel": id}))
}

// receive waits for the answer to a call, and returns what the client threw, if anything.
func (c *mcpClient) receive(id int, result any) (thrown string) {
	c.t.Helper()
	for {
		var reply struct {
			ID     int
			Result json.RawMessage
			Error  string
		}
		check(c.t, c.replies.Decode(&reply))
		if reply.ID != id {
			continue
		}
		if reply.Error == "" {
			check(c.t, json.Unmarshal(reply.Result, result))
		}
		return reply.Error
	}
}

func (c *mcpClient) mustReceive(id int, result any) {
	c.t.Helper()
	if thrown := c.receive(id, result); thrown != "" {
		c.t.Fatalf("the client threw: %s", thrown)
	}
}

func (c *mcpClient) start(tool string, arguments fields) int {
	c.t.Helper()
	return c.send("callTool", fields{"name": tool, "arguments": arguments})
}

func (c *mcpClient) call(tool string, arguments fields) toolReply {
	c.t.Helper()
	var reply struct {
		toolReply
		StructuredContent json.RawMessage
		Meta              map[string]json.RawMessage `json:"_meta"`
	}
	c.mustReceive(c.start(tool, arguments), &reply)
	reply.structured = reply.StructuredContent != nil
	if found := cmp.Or(string(reply.StructuredContent), string(reply.Meta["hutch/result"])); found != "" {
		reply.result = parseResult(c.t, found, "")
	}
	return reply.toolReply
}

// must calls a tool that has to succeed.
func (c *mcpClient) must(tool string, arguments fields) toolReply {
	c.t.Helper()
	reply := c.call(tool, arguments)
	if reply.IsError {
		c.t.Fatalf("%s failed: %s", tool, reply.text())
	}
	return reply
}

// refuses calls a tool that has to fail, and say why.
func (c *mcpClient) refuses(tool string, arguments fields, why string) {
	c.t.Helper()
	if reply := c.call(tool, arguments); !reply.IsError || !strings.Contains(reply.text(), why) {
		c.t.Errorf("%s %.200s: want an error with %q, got %.1000s", tool, shown(arguments), why, reply.text())
	}
}

// resource returns a resource's content, or what the client threw.
func (c *mcpClient) resource(uri string) (content, thrown string) {
	c.t.Helper()
	var resource struct {
		Contents [1]struct {
			Text string
			Blob []byte
		}
	}
	thrown = c.receive(c.send("readResource", fields{"uri": uri}), &resource)
	return resource.Contents[0].Text + string(resource.Contents[0].Blob), thrown
}

func (c *mcpClient) session() string {
	c.t.Helper()
	return c.must("create_sandbox_session", fields{}).SessionID
}
