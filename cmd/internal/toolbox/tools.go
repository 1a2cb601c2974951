package toolbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/hutch/hutch/internal/strictjson"
	"github.com/hutch/hutch/runtime/job"
)

// Tool is one thing that a model may ask for.
type Tool struct {
	Name, Description string
	// Input describes the arguments, and Output a Reply's Structured. A tool that has an Output always answers with one,
	// so a tool that may send images has none.
	Input, Output *jsonschema.Schema
	ReadOnly      bool
	// Call takes the arguments as the model wrote them. Whatever goes wrong is told in the Reply.
	Call func(ctx context.Context, arguments []byte) Reply
}

// Reply is what a Tool answers.
type Reply struct {
	// Text is short enough for a model to read, and Structured says the same to a program.
	Text       string
	Structured any
	Failed     bool
	Images     []Image
	// Stored are the changed files that a workspace holds.
	Stored []job.File
}

// CoreTools returns the tools that run code and keep its state.
func (b *Box) CoreTools() []Tool {
	return []Tool{
		b.keepingPatch(newTool[any](b.executeCode, Tool{
			Name: "execute_code",
			Description: "Run code in a Linux sandbox, and get its output, the value of its last expression, its plots and the " +
				"files that it changed. Without session_id the sandbox is fresh, and is gone afterwards.",
		})),
		newTool[sessionState](b.createSession, Tool{
			Name: "create_sandbox_session",
			Description: "Create a sandbox that keeps its files, its background processes and the variables of Python, " +
				"JavaScript, TypeScript, Java, R and bash between calls. Pass the session_id that this returns to the other tools.",
		}),
		newTool[sessionState](b.destroySession, Tool{
			Name:        "destroy_sandbox_session",
			Description: "End a session, and discard its files and variables.",
		}),
	}
}

// AllTools adds the tools for commands, files, processes and checkpoints to [Box.CoreTools].
func (b *Box) AllTools() []Tool {
	return append(b.CoreTools(),
		b.keepingPatch(newTool[any](b.runCommand, Tool{
			Name: "run_command",
			Description: "Run a shell command in a Linux sandbox, and get its output, its exit code and the files that it " +
				"changed. Each command starts in the working directory. Without session_id the sandbox is fresh, and is gone afterwards.",
		})),
		newTool[any](b.readFile, Tool{
			Name:        "read_file",
			Description: "Read a file of a session: text, a part or a range of lines at a time, and a PNG, JPEG, GIF or WebP file as an image.",
			ReadOnly:    true,
		}),
		b.keepingPatch(newTool[fileWritten](b.writeFile, Tool{
			Name:        "write_file",
			Description: "Create or replace a file in a session, along with any folders that it needs.",
		})),
		b.keepingPatch(newTool[fileWritten](b.editFile, Tool{
			Name:        "edit_file",
			Description: "Replace text in a file of a session. Unless old_text occurs exactly once, or all is set, nothing changes.",
		})),
		newTool[patchPart](b.getPatch, Tool{
			Name:        "get_patch",
			Description: "Get all changes under a session's working directory as a diff for git apply.",
			ReadOnly:    true,
		}),
		newTool[any](b.listChanges, Tool{
			Name:        "list_changes",
			Description: "List the files that were added, modified or deleted since a session was created.",
			ReadOnly:    true,
		}),
		newTool[processStarted](b.startProcess, Tool{
			Name: "start_process",
			Description: "Start a shell command that runs on beside the other calls of a session, such as a server, a long build or " +
				"a program that asks questions, and get its process_id at once. Its standard input stays open, and it has no terminal. " +
				b.processLimits(),
		}),
		b.keepingPatch(newTool[processState](b.readProcess, Tool{ // It is not ReadOnly: input can make a process do anything.
			Name: "read_process",
			Description: "Get what a process has printed since the last read, and whether it still runs or how it ended. " +
				"It can first pass input to the process, and it waits a while if there is nothing new.",
		})),
		b.keepingPatch(newTool[processState](b.stopProcess, Tool{
			Name: "stop_process",
			Description: fmt.Sprintf("End a process and all that it has started, with TERM and after %v with KILL, and get the rest of its output.",
				stopGrace),
		})),
		newTool[checkpointName](b.checkpoint, Tool{
			Name: "checkpoint",
			Description: "Save a session's files, so that rollback can restore them. Use it before something risky. Processes and " +
				"variables go on as they are, and are not saved. Nor are folders that the user has mounted.",
		}),
		b.keepingPatch(newTool[checkpointName](b.rollback, Tool{
			Name: "rollback",
			Description: "Restore a session's files to a checkpoint, and discard the changes since, but for those in folders that the user " +
				"has mounted. It ends all of the session's processes and clears its variables. All checkpoints stay.",
		})),
	)
}

// newTool completes a Tool from the types of its arguments and of its structured reply, which is any if it promises none.
func newTool[Output, Input any](call func(context.Context, Input) (Reply, error), tool Tool) Tool {
	if tool.Input = schemaOf[Input](); reflect.TypeFor[Output]().Kind() == reflect.Struct {
		tool.Output = schemaOf[Output]()
	}
	tool.Call = func(ctx context.Context, arguments []byte) Reply {
		var input Input
		if problem := decodeArguments(arguments, &input, tool.Input.Required); problem != "" {
			return Reply{Failed: true, Text: fmt.Sprintf("The call of %s is malformed, so nothing was done: %s", tool.Name, problem)}
		}
		reply, err := call(ctx, input)
		if err != nil {
			return Reply{Failed: true, Text: reword(err).Error()}
		}
		return reply
	}
	return tool
}

func decodeArguments(arguments []byte, input any, required []string) (problem string) {
	// Models write both of these for a call without arguments.
	if text := string(bytes.TrimSpace(arguments)); text == "" || text == "null" {
		arguments = []byte("{}")
	}
	if problem := strictjson.Decode(arguments, input); problem != nil {
		return problem.Message
	}
	var given map[string]*json.RawMessage
	if err := json.Unmarshal(arguments, &given); err != nil {
		return err.Error()
	}
	var missing []string
	for _, name := range required {
		if given[name] == nil {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		return "it needs " + strings.Join(missing, " and ")
	}
	return ""
}

func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte](): {Type: "string"},
	}})
	if err != nil {
		panic(err) // The types are this package's own.
	}
	simplify(schema)
	return schema
}

// simplify leaves only what every model's API takes. Gemini's refuses a list as a type, which is how a field that may be
// null comes, and additionalProperties.
func simplify(schema *jsonschema.Schema) {
	if len(schema.Types) > 0 {
		schema.Type, schema.Types = schema.Types[len(schema.Types)-1], nil
	}
	if schema.AdditionalProperties = nil; schema.Items != nil {
		simplify(schema.Items)
	}
	for _, property := range schema.Properties {
		simplify(property)
	}
}
