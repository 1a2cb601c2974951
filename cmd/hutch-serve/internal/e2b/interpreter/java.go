package interpreter

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// A JVM cannot change its own environment, so E2B gives Java cells their variables as system properties. This sets
// them: the sandbox's, and then a cell's own. It first takes back those of the cell before.
const setProperties = `{
  var own = System.getProperty("hutch.cell.variables", "");
  for (var name : own.split("=")) if (!name.isEmpty()) System.clearProperty(name);
  System.getenv().forEach(System::setProperty);
  own = "";
  for (var pair : new String[] {%s}) {
    var parts = new String(java.util.HexFormat.of().parseHex(pair), java.nio.charset.StandardCharsets.UTF_8).split("=", 2);
    System.setProperty(parts[0], parts[1]);
    own += parts[0] + "=";
  }
  System.setProperty("hutch.cell.variables", own);
}`

type javaRunner struct{ box *sandboxes.Sandbox }

// run is [session.Session.RunInContext] for a Java cell with variables.
func (r javaRunner) run(ctx context.Context, name string, j job.Job, streams session.Streams) (job.Result, error) {
	var pairs []string
	for name, value := range j.Env {
		pairs = append(pairs, `"`+hex.EncodeToString([]byte(name+"="+value))+`"`) // In hexadecimal, no value can pass for code.
	}
	prelude := job.Job{Code: fmt.Sprintf(setProperties, strings.Join(pairs, ", "))}
	before, err := r.box.Session.RunInContext(ctx, name, prelude, session.Streams{})
	if !before.Success {
		return before, err
	}
	j.Env = nil
	result, err := r.box.Session.RunInContext(ctx, name, j, streams)
	result.StateLost, result.Warnings = result.StateLost || before.StateLost, append(before.Warnings, result.Warnings...)
	return result, err
}
