package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hutch/hutch/images/internal/debian"
	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/images/internal/recipe"
	"github.com/hutch/hutch/internal/host"
)

// A Sandbox runs a Step, and returns the digest of the image that it has committed.
type Sandbox func(context.Context, Step) (digest string, err error)

// Step is the part of a build that runs in a sandbox.
type Step struct {
	// Image is the digest to start from, and Name what to commit the sandbox's files as once all commands have passed.
	Image, Name string
	Commands    []Command
	// AsIs shows the commands the image without the account "user" and the other things that a job is given.
	AsIs bool
	// Mounts maps paths in the sandbox to folders of the host, which are shown read-only.
	Mounts map[string]string
	// AllowHosts and Limits are the recipe's, in the form of a Job's.
	AllowHosts []string
	Limits     json.RawMessage
	// Log takes the latest line of the commands' output, as it comes.
	Log func(line string)
}

// Command is one command of a Step.
type Command struct {
	// Title is what to call it in an error.
	Title string
	Args  []string
	// User is "" for root, and Workdir for the root folder.
	User, Workdir string
	Env           map[string]string
}

// File builds a user's recipe file. A stock parent that is missing is built first.
func (b *Builder) File(ctx context.Context, name, file string) (Built, error) {
	if err := CheckName(name); err != nil {
		return Built{}, err
	}
	r, err := recipe.Load(file)
	if err != nil {
		return Built{}, err
	}
	built, err := b.file(ctx, name, r, label{Source: "recipe " + filepath.Base(file)})
	if err != nil {
		return Built{}, fmt.Errorf("build image %q: %w", name, err)
	}
	return built, nil
}

func (b *Builder) file(ctx context.Context, name string, r *recipe.Recipe, about label) (Built, error) {
	files, err := layer.Digest(r.Entries(ctx, false))
	if err != nil {
		return Built{}, err
	}
	parent, err := b.store.Acquire(r.From[0])
	if errors.Is(err, ErrMissing) && recipe.Stock(r.From[0]) != nil {
		parent, _, err = b.stock(ctx, r.From[0], true)
	}
	if err != nil {
		return Built{}, err
	}
	defer parent.Close()
	lock, err := b.lockName(ctx, name)
	if err != nil {
		return Built{}, err
	}
	defer release(lock)
	about.Recipe = digestOf([]any{parent.Digest, r.Env, files, r.Packages, r.Run})
	if image := b.current(name, about.Recipe); image != nil {
		if err := image.Close(); !b.Force {
			return Built{name, image.Digest, false}, err
		}
	}
	digest, err := b.apply(ctx, name, r, parent, about)
	return Built{name, digest, true}, err
}

func (b *Builder) apply(ctx context.Context, name string, r *recipe.Recipe, parent *Image, about label) (string, error) {
	prepare := func(d *draft) error {
		if err := d.inherit(parent); err != nil {
			return err
		}
		if d.manifest.setEnv(r.Variables()); len(r.Files) == 0 {
			return nil
		}
		b.stage(name, "copying files")
		view, err := layer.OpenView(parent.Layers, host.LayerIDBase())
		if err != nil {
			return err
		}
		defer view.Close()
		return d.addEntries(ctx, recipe.Onto(view, r.Entries(ctx, true)))
	}
	if len(r.Packages)+len(r.Run) == 0 {
		return digestAndClose(b.store.make(ctx, name, &about, prepare))
	}
	if b.Sandbox == nil {
		return "", errors.New("its packages and commands need a Builder with a Sandbox")
	}
	prepared, err := b.store.make(ctx, "", &label{}, prepare)
	if err != nil {
		return "", err
	}
	defer prepared.Close()
	if err := b.runCommands(ctx, name, r, prepared); err != nil {
		return "", err
	}
	err = b.store.locked(func() error {
		committed, err := b.store.readLabel(name)
		if err != nil {
			return err
		}
		about.Digest, about.Created = committed.Digest, committed.Created
		return b.store.writeJSON(b.store.path(namesDir, fileOf(name)), about)
	})
	return about.Digest, err
}

// runCommands installs packages in the sandbox too: that runs the parent's own dpkg, and any job may have made the parent.
func (b *Builder) runCommands(ctx context.Context, name string, r *recipe.Recipe, prepared *Image) (err error) {
	step := Step{Image: prepared.Digest, Name: name, AllowHosts: r.AllowHosts, Limits: r.Limits}
	if len(r.Packages) > 0 {
		work, err := b.store.newScratch()
		if err != nil {
			return err
		}
		defer func() { _ = work.remove() }() // Or the next command sweeps it.
		packages := filepath.Join(work.dir, "packages")
		if err := b.download(ctx, name, r.Packages, prepared.Layers, packages); err != nil {
			return err
		}
		if err := os.Chmod(packages, 0o755); err != nil { // whatever the umask
			return err
		}
		step.Mounts = map[string]string{debian.SandboxPackagesDir: packages}
		step.Commands = []Command{{Title: "installing the packages", Args: []string{"sh", "-ec", debian.Install, "install", debian.SandboxPackagesDir}}}
	}
	for _, command := range r.Run {
		step.Commands = append(step.Commands, Command{Title: fmt.Sprintf("the command %.200q", command), Args: []string{"sh", "-ec", command}})
	}
	step.Log = b.stage(name, "running commands in a sandbox")
	_, err = b.Sandbox(ctx, step)
	return err
}
