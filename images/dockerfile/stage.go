package dockerfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/internal/host"
)

const platform = "linux/" + runtime.GOARCH

// A stage is an image in the making.
type stage struct {
	images.Settings
	files     *images.Image
	shell     []string
	arguments map[string]string
	// ownCmd keeps an ENTRYPOINT from dropping the CMD, as it does that of the base.
	ownCmd bool
}

// variables are those that instructions see. ENV wins over ARG.
func (s *stage) variables() map[string]string {
	env := maps.Clone(s.arguments)
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return env
}

// absolute resolves a path against the working directory.
func (s *stage) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", s.WorkingDir, name)
}

func (s *stage) view() (*layer.View, error) {
	return layer.OpenView(s.files.Layers, host.LayerIDBase())
}

// stage builds one, unless it has been, and before it those that it needs.
func (b *build) stage(ctx context.Context, index int) (*stage, error) {
	if s, begun := b.built[index]; s != nil {
		return s, nil
	} else if begun {
		return nil, fmt.Errorf("the stage %q needs itself", cmp.Or(b.stages[index].Name, strconv.Itoa(index)))
	}
	b.built[index] = nil
	written := b.stages[index]
	for _, command := range written.Commands {
		if err := refuse(command); err != nil {
			return nil, atLine(command.Location(), err)
		}
	}
	s, err := b.from(ctx, index)
	if err != nil {
		return nil, atLine(written.Location, err)
	}
	for _, command := range written.Commands {
		if err := b.apply(ctx, s, command); err != nil {
			return nil, atLine(command.Location(), err)
		}
	}
	b.built[index] = s
	return s, nil
}

func (b *build) from(ctx context.Context, index int) (*stage, error) {
	global := shell.EnvsFromSlice(pairs(b.global))
	name, _, nameErr := b.lexer.ProcessWord(b.stages[index].BaseName, global)
	wanted, _, platformErr := b.lexer.ProcessWord(b.stages[index].Platform, global)
	switch {
	case nameErr != nil || platformErr != nil:
		return nil, cmp.Or(nameErr, platformErr)
	case name == "":
		return nil, errors.New("FROM names no image: give its ARG a default, or pass --build-arg")
	case wanted != "" && !strings.HasPrefix(strings.Replace(wanted, "x86_64", "amd64", 1)+"/", platform+"/"):
		return nil, fmt.Errorf("--platform=%.40s cannot run on this host, which is %s", wanted, platform)
	}
	base, err := b.find(ctx, name, b.stages[:index])
	if err != nil {
		return nil, err
	}
	s := &stage{Settings: base.Settings, files: base.files, shell: base.shell, arguments: map[string]string{}}
	s.Env, s.Labels = slices.Clone(s.Env), maps.Clone(s.Labels)
	if _, set := s.variables()["PATH"]; !set {
		s.Env = append(s.Env, "PATH="+images.DefaultPath)
	}
	maps.Copy(s.arguments, base.arguments)
	return s, nil
}

// find returns one of these stages, or an image of the store, or else one that it pulls.
func (b *build) find(ctx context.Context, name string, stages []instructions.Stage) (*stage, error) {
	if index, found := instructions.HasStage(stages, name); found {
		return b.stage(ctx, index)
	}
	image, err := &images.Image{}, error(nil)
	if name != "scratch" {
		image, err = b.store.Acquire(name)
	}
	if short, tagged := strings.CutSuffix(name, ":latest"); tagged && errors.Is(err, images.ErrMissing) {
		image, err = b.store.Acquire(short)
	}
	if errors.Is(err, images.ErrMissing) {
		if err = b.Pull(ctx, name); err == nil {
			image, err = b.store.Acquire(name)
		}
	}
	if err != nil {
		return nil, err
	}
	b.held = append(b.held, image)
	return &stage{Settings: image.Settings(), files: image, shell: []string{"/bin/sh", "-c"}}, nil
}

// refuse returns an error for an instruction that cannot be honoured.
func refuse(command instructions.Command) error {
	switch c := command.(type) {
	case *instructions.OnbuildCommand:
		return errors.New("ONBUILD cannot be kept in an image: put the instruction in the Dockerfile that builds on this one")
	case *instructions.RunCommand:
		if instructions.GetNetwork(c) == instructions.NetworkHost || instructions.GetSecurity(c) == instructions.SecurityInsecure || len(instructions.GetDevices(c)) > 0 {
			return errors.New("RUN cannot leave its sandbox: drop the flag, and name the hosts that it needs with --allow-host")
		}
	case *instructions.CopyCommand:
		if c.Parents || len(c.ExcludePatterns) > 0 {
			return errors.New("COPY has no --parents or --exclude here: copy the folder, and list what to leave out in .dockerignore")
		}
	case *instructions.AddCommand:
		if slices.ContainsFunc(c.SourcePaths, isRemote) || len(c.ExcludePatterns) > 0 {
			return errRemote
		}
	}
	return nil
}

func (b *build) apply(ctx context.Context, s *stage, command instructions.Command) error {
	env := shell.EnvsFromSlice(pairs(s.variables()))
	expand := func(lexer *shell.Lex) instructions.SingleWordExpander {
		return func(word string) (string, error) {
			expanded, _, err := lexer.ProcessWord(word, env)
			return expanded, err
		}
	}
	if c, isArg := command.(*instructions.ArgCommand); isArg {
		return b.declare(c.Args, s.arguments, func() []string { return pairs(s.variables()) })
	}
	if c, ok := command.(instructions.SupportsSingleWordExpansion); ok {
		if err := c.Expand(expand(b.lexer)); err != nil {
			return err
		}
	}
	if c, ok := command.(instructions.SupportsSingleWordExpansionRaw); ok {
		raw := shell.NewLex('\\')
		raw.SkipProcessQuotes = true // Quotes in a here-document are text.
		if err := c.ExpandRaw(expand(raw)); err != nil {
			return err
		}
	}
	switch c := command.(type) {
	case *instructions.RunCommand:
		return b.run(ctx, s, c)
	case *instructions.CopyCommand:
		return b.copy(ctx, s, transfer{SourcesAndDest: c.SourcesAndDest, title: c.String(), from: c.From, chown: c.Chown, chmod: c.Chmod})
	case *instructions.AddCommand:
		return b.copy(ctx, s, transfer{SourcesAndDest: c.SourcesAndDest, title: c.String(), chown: c.Chown, chmod: c.Chmod, unpack: c.Unpack == nil || *c.Unpack})
	case *instructions.WorkdirCommand:
		s.WorkingDir = s.absolute(c.Path)
		return b.copy(ctx, s, transfer{SourcesAndDest: instructions.SourcesAndDest{DestPath: s.WorkingDir + "/"}, title: c.String(), chown: s.User})
	}
	s.set(command)
	return nil
}

// set applies an instruction that changes no file. EXPOSE, VOLUME, HEALTHCHECK, STOPSIGNAL and MAINTAINER mean nothing here.
func (s *stage) set(command instructions.Command) {
	switch c := command.(type) {
	case *instructions.EnvCommand:
		for _, variable := range c.Env {
			s.Env = append(s.Env, variable.Key+"="+variable.Value)
		}
	case *instructions.LabelCommand:
		for _, label := range c.Labels {
			if s.Labels == nil {
				s.Labels = map[string]string{}
			}
			s.Labels[label.Key] = label.Value
		}
	case *instructions.UserCommand:
		s.User = c.User
	case *instructions.ShellCommand:
		s.shell = c.Shell
	case *instructions.CmdCommand:
		s.Cmd, s.ownCmd = s.argv(c.ShellDependantCmdLine), true
	case *instructions.EntrypointCommand:
		if s.Entrypoint = s.argv(c.ShellDependantCmdLine); !s.ownCmd {
			s.Cmd = nil
		}
	}
}

// step moves a stage on to the image that was remembered for these inputs, or else to the one that work makes.
func (b *build) step(s *stage, title string, inputs any, work func(log func(string)) (*images.Image, error)) (err error) {
	inputs = []any{s.files.Digest, inputs}
	title, _, _ = strings.Cut(title, "\n")
	progress := images.Progress{Stage: fmt.Sprintf("%s: %.100s", b.name, title)}
	var image *images.Image
	if !b.NoCache {
		image = b.store.Cached(inputs)
	}
	if image != nil {
		progress.Stage += " (cached)"
	}
	if b.Report(progress); image == nil {
		if image, err = work(func(line string) { b.Report(images.Progress{Stage: progress.Stage, Detail: line}) }); err != nil {
			return err
		}
		err = b.store.Remember(inputs, image)
	}
	s.files, b.held = image, append(b.held, image)
	return err
}
