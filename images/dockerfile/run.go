package dockerfile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/hutch/hutch/images"
)

// runScript runs its argument as a file, so that a #! line counts.
const runScript = `file=$(mktemp) && printf %s "$0" >"$file" && chmod +x "$file" || exit; "$file"; code=$?; rm -f "$file"; exit $code`

func (b *build) run(ctx context.Context, s *stage, c *instructions.RunCommand) error {
	// The command works without a cache or a tmpfs, and what it writes there stays in the image.
	for _, mount := range instructions.GetMounts(c) {
		if mount.Type != instructions.MountTypeTmpfs && (mount.Type != instructions.MountTypeCache || mount.From != "") {
			return fmt.Errorf("RUN cannot have a mount of type %s: COPY what it needs", mount.Type)
		}
	}
	first, _, _ := strings.Cut(c.String(), "\n")
	command := images.Command{Title: fmt.Sprintf("%.200q", first), Args: s.argv(c.ShellDependantCmdLine), User: s.User, Workdir: s.WorkingDir, Env: s.variables()}
	step := images.Step{Image: s.files.Digest, Commands: []images.Command{command}, AsIs: true}
	if instructions.GetNetwork(c) != instructions.NetworkNone {
		step.AllowHosts = b.AllowHosts
	}
	if step.Image == "" {
		return errors.New("RUN has nothing to run in an empty image: COPY a program first")
	}
	return b.step(s, c.String(), command, func(log func(string)) (*images.Image, error) {
		step.Log = log
		for {
			digest, err := b.Sandbox(ctx, step)
			if err != nil {
				return nil, err
			}
			// Nothing holds the new image until then, so a prune can have taken it.
			if image, err := b.store.Acquire(digest); !errors.Is(err, images.ErrMissing) {
				return image, err
			}
		}
	})
}

// argv puts the shell before a line that needs it, and here-documents back in their place.
func (s *stage) argv(line instructions.ShellDependantCmdLine) []string {
	if !line.PrependShell {
		return line.CmdLine
	}
	script := strings.Join(line.CmdLine, " ")
	if only, _ := parser.ParseHeredoc(script); only != nil && len(line.Files) == 1 {
		if script = line.Files[0].Data; line.Files[0].Chomp {
			script = parser.ChompHeredocContent(script)
		}
		if strings.HasPrefix(script, "#!") {
			return []string{"/bin/sh", "-c", runScript, script}
		}
	} else {
		for _, file := range line.Files {
			script += "\n" + file.Data + file.Name
		}
	}
	return append(slices.Clone(s.shell), script)
}
