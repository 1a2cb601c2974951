package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// longestArgument is the kernel's limit on one argument or variable, MAX_ARG_STRLEN, less its closing NUL.
const longestArgument = 128<<10 - 1

var errZero = errors.New("it must be more than 0; leave it out for the default")

// Validate returns an [Error] for the first field that is wrong whatever the host. A Job with neither Code nor
// Command is valid, since that is what a sandbox or a session is started with.
func (j Job) Validate() error {
	if !isID(j.ID) {
		return badField("id", "it must be a string or a number")
	}
	return cmp.Or(
		j.validateConflicts(),
		j.validateProgram(),
		j.validateJudging(),
		validateEnv(j.Env),
		j.validateSecrets(),
		j.validateChoices(),
		j.TTY.validate(),
		j.Limits.validate(),
		j.validateFiles(),
		j.Collect.validate(),
	)
}

func isID(id any) bool {
	switch id.(type) {
	case nil, string, json.Number, float64, int, int32, int64, uint, uint32, uint64:
		return true
	}
	return false
}

func (j Job) validateConflicts() error {
	isCell, hasCommand, hasStdin := j.Cell != nil && *j.Cell, len(j.Command) > 0, j.Stdin != "" || len(j.StdinBase64) > 0
	for _, conflict := range []struct {
		found   bool
		message string
	}{
		{j.Code != "" && hasCommand, "a job has either code or command: give one of them"},
		{j.Stdin != "" && len(j.StdinBase64) > 0, "a job has either stdin or stdin_base64: give one of them"},
		{isCell && hasCommand, "a command cannot run as a cell: give it as bash code, or leave cell out"},
		{len(j.CompileArgs) > 0 && hasCommand, "a command is not compiled: leave compile_args out"},
		{isCell && len(j.Cases) > 0, "a cell cannot have cases: leave cell out"},
		{len(j.Cases) > 0 && hasStdin, "a job with cases takes its input from cases[].stdin: leave stdin out"},
		{len(j.Cases) > 0 && j.SessionID != "", "each of cases runs in a fresh sandbox, so not in a session: leave session_id out"},
		{j.Background && j.SessionID == "", "a background job needs a session to run in: give session_id (--session)"},
		{j.Background && len(j.Setup) > 0, "a background job has no setup: run that as a step first"},
		{j.KeepStdin && !j.Background, "keep_stdin is for a background job: add background (--detach), or leave it out"},
		{isCell && (j.Background || !j.TTY.IsZero()), "a cell runs neither in the background nor on a terminal: leave cell out"},
		{len(j.Cases) > 0 && !j.TTY.IsZero(), "cases do not run on a terminal: leave tty out"},
	} {
		if conflict.found {
			return Invalid("conflict", "%s", conflict.message)
		}
	}
	return nil
}

func (j Job) validateProgram() error {
	if j.Command != nil && (len(j.Command) == 0 || j.Command[0] == "") {
		return badField("command", "it must start with the name of a program")
	}
	if name := j.Filename; name == "." || name == ".." || len(name) > longestName || strings.ContainsAny(name, "/\x00") {
		return badField("filename", "%.80q is not a plain file name such as \"main.py\"", name)
	}
	return cmp.Or(
		validateArguments("command", j.Command),
		validateArguments("args", j.Args),
		validateArguments("compile_args", j.CompileArgs),
		validateArguments("setup", j.Setup),
		validateNames("allowed_imports", j.AllowedImports),
		validateNames("allow_hosts", j.AllowHosts),
	)
}

func validateArguments(field string, arguments []string) error {
	for i, argument := range arguments {
		if err := checkArgument(argument); err != nil {
			return badField(fmt.Sprintf("%s[%d]", field, i), "%v", err)
		}
	}
	return nil
}

func checkArgument(argument string) error {
	switch {
	case strings.ContainsRune(argument, 0):
		return errors.New("it holds a NUL byte, which Linux cannot pass to a program: use stdin or files")
	case len(argument) > longestArgument:
		return errors.New("it is longer than the 128 KiB that Linux passes to a program: use stdin or files")
	}
	return nil
}

func validateNames(field string, names []string) error {
	for i, name := range names {
		if strings.TrimSpace(name) == "" || strings.ContainsAny(name, "\x00\n") {
			return badField(fmt.Sprintf("%s[%d]", field, i), "%.80q is not a name", name)
		}
	}
	return nil
}

// validateEnv never quotes a value, which may be a secret.
func validateEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			name, _, _ = strings.Cut(name, "=")
			return badField("env", "the name that starts %.80q is empty or holds \"=\" or NUL: write {\"NAME\": \"value\"}", name)
		}
		if err := checkArgument(name + "=" + value); err != nil {
			return badField(fmt.Sprintf("env.%.80s", name), "%v", err)
		}
	}
	return nil
}

func (j Job) validateChoices() error {
	if j.Workdir != "" && !path.IsAbs(j.Workdir) {
		return badField("workdir", "%.80q is not an absolute path such as \"/home/user/project\"", j.Workdir)
	}
	for _, named := range [][2]string{{"language", j.Language}, {"image", j.Image}, {"seccomp", j.Seccomp}, {"session_id", j.SessionID}} {
		if strings.ContainsRune(named[1], 0) {
			return badField(named[0], "it holds a NUL byte")
		}
	}
	return cmp.Or(
		validatePath("workdir", j.Workdir),
		validateUser(j.User),
		oneOf("on_denial", j.OnDenial, "errno", "kill"),
	)
}

func validateUser(user string) error {
	name, group, hasGroup := strings.Cut(user, ":")
	if strings.ContainsAny(name+group, ": /\t\n\x00") || hasGroup && (name == "" || group == "") || len(user) > longestName {
		return badField("user", "%.80q is no account: write \"user\", \"root\", or a name or number of the image's", user)
	}
	return nil
}

func oneOf(field, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return badField(field, "it must be \"%s\", not %.80q", strings.Join(choices, `" or "`), value)
}

func badField(field, format string, args ...any) error {
	return Invalid("bad_field", "%s: %s", field, fmt.Sprintf(format, args...))
}
