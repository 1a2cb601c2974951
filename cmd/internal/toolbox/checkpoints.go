package toolbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/session"
)

// mostCheckpoints is how many names a message lists.
const mostCheckpoints = 20

type checkpointArguments struct {
	SessionID string   `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	Name      string   `json:"name,omitempty" jsonschema:"Up to 64 letters, digits, dots, dashes and underscores. Leave it out to have one chosen."`
	Remove    []string `json:"remove,omitempty" jsonschema:"Checkpoints to delete first, to free their room or their names."`
}

type rollbackArguments struct {
	SessionID string `json:"session_id" jsonschema:"What create_sandbox_session returned."`
	Name      string `json:"name,omitempty" jsonschema:"What checkpoint returned. The default is the latest."`
}

type checkpointName struct {
	Name string `json:"name"`
}

func (b *Box) checkpoint(ctx context.Context, arguments checkpointArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	for _, name := range arguments.Remove {
		if err := s.RemoveCheckpoint(ctx, name); err != nil {
			return Reply{}, explainCheckpoints(s, name, err)
		}
	}
	name, err := s.Checkpoint(ctx, arguments.Name)
	if err != nil {
		return Reply{}, explainCheckpoints(s, arguments.Name, err)
	}
	return Reply{Text: fmt.Sprintf("The files are saved as checkpoint %q.", name), Structured: checkpointName{name}}, nil
}

func (b *Box) rollback(ctx context.Context, arguments rollbackArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	name, err := s.Rollback(ctx, arguments.Name)
	if err != nil {
		return Reply{}, explainCheckpoints(s, arguments.Name, err)
	}
	text := fmt.Sprintf("The files are as at checkpoint %q. All processes have ended, and the variables are gone.", name)
	return Reply{Text: text, Structured: checkpointName{name}}, nil
}

// explainCheckpoints lists them in an error about one, since no tool does.
func explainCheckpoints(s *session.Session, name string, err error) error {
	var problem string
	switch joberror.Reason(err) {
	case "checkpoint_unknown":
		if problem = "there is nothing to roll back to: the tool checkpoint saves the files"; name != "" {
			problem = fmt.Sprintf("there is no checkpoint %.80q, so the call went no further", name)
		}
	case "checkpoint_exists":
		problem = fmt.Sprintf(`there is a checkpoint %q already: choose another name, or give this one in "remove" too`, name)
	case "checkpoint_quota":
		problem = withoutRemedy(err) + `: give the latest ones in "remove", or delete files`
	default:
		return err
	}
	all, err := s.Checkpoints()
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return fmt.Errorf("%s. The session has no checkpoints", problem)
	}
	var names []string
	if extra := len(all) - mostCheckpoints; extra > 0 {
		names, all = []string{fmt.Sprintf("%d older ones", extra)}, all[extra:]
	}
	for _, each := range all {
		names = append(names, each.Name)
	}
	return fmt.Errorf("%s. The session's checkpoints, the latest last: %s", problem, strings.Join(names, ", "))
}
