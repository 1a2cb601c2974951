package main

import (
	"maps"
	"strconv"

	"github.com/google/uuid"

	"github.com/hutch/hutch/runtime/job"
)

// launcher finds Claude Code in the image or where it was installed. No text of the user's is ever part of it. It moves
// the key or its placeholder to a pipe, since the agent's commands would inherit a variable, and what they print is stored.
const launcher = `PATH=$PATH:` + ownDir + `/bin key=$` + keyVariable + `; unset ` + keyVariable + `
CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR=3 exec claude "$@" 3<<END
$key
END`

// claudeJob returns the step that runs one turn. The message goes on stdin.
func (t *turn) claudeJob(j job.Job, conversation, message string) job.Job {
	// The sandbox is what stands in for the permission prompts. Unlike json, stream-json has one shape whatever a project sets.
	j.Command = []string{"sh", "-c", launcher, "claude", "--print", "--output-format=stream-json", "--verbose", "--dangerously-skip-permissions"}
	if t.flags.conversationID == "" {
		j.Command = append(j.Command, "--session-id="+conversation)
	} else {
		j.Command = append(j.Command, "--resume="+conversation)
	}
	if t.flags.model != "" {
		j.Command = append(j.Command, "--model="+t.flags.model)
	}
	if t.flags.maxTurns > 0 {
		j.Command = append(j.Command, "--max-turns="+strconv.Itoa(t.flags.maxTurns))
	}
	env := map[string]string{
		"ANTHROPIC_BASE_URL": t.api.String(),
		"CLAUDE_CONFIG_DIR":  ownDir + "/state",
		"IS_SANDBOX":         "1", // Without it, Claude Code refuses to skip permissions for --user root.
		// No updates, telemetry or error reports, so that the API is the only host needed.
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
	}
	if t.keyEnters() {
		env[keyVariable] = string(t.key)
	}
	maps.Copy(env, j.Env)
	j.Env, j.Stdin = env, message
	return j
}

// newConversationID is chosen here, so that a turn which is cut short can still be resumed.
func newConversationID() string { return uuid.NewString() }

func isConversationID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && id.String() == text
}
