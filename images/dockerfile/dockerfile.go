// Package dockerfile builds images from Dockerfiles, which BuildKit's parser reads. It runs nothing itself: each RUN goes
// to the [images.Sandbox] that it is given.
package dockerfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/internal/suggest"
	"github.com/hutch/hutch/internal/textfile"
)

// Options describe one build.
type Options struct {
	// Context is the folder that COPY and ADD read. The default is the Dockerfile's.
	File, Context string
	// Target names the stage to build. The default is the last.
	Target     string
	Args       map[string]string
	AllowHosts []string
	// NoCache runs every step again.
	NoCache bool
	Sandbox images.Sandbox
	// Pull installs the image of a FROM that the store lacks, under that name.
	Pull   func(ctx context.Context, reference string) error
	Report func(images.Progress)
}

type build struct {
	Options
	store  *images.Store
	name   string
	lexer  *shell.Lex
	stages []instructions.Stage
	// global has the arguments that were declared before the first FROM, and used those of Args that any ARG took.
	global map[string]string
	used   map[string]bool
	// built has nil for a stage that is under way.
	built map[int]*stage
	// held are all the images in use, which no prune takes meanwhile.
	held    []*images.Image
	context *source
}

// Build leaves the name as it was unless every step succeeds.
func Build(ctx context.Context, store *images.Store, name string, options Options) (images.Built, error) {
	b := &build{Options: options, store: store, name: name, used: map[string]bool{}, built: map[int]*stage{}}
	defer b.close()
	target, err := b.parse()
	if err = cmp.Or(images.CheckName(name), err); err != nil {
		return images.Built{}, fmt.Errorf("%s: %w", b.File, err)
	}
	last, err := b.stage(ctx, target)
	if err != nil {
		return images.Built{}, fmt.Errorf("%s: %w", b.File, err)
	}
	for _, given := range slices.Sorted(maps.Keys(b.Args)) {
		if !b.used[given] {
			b.Report(images.Progress{Warning: fmt.Sprintf("--build-arg %.80q was not used, since no ARG declares it", given)})
		}
	}
	return store.Publish(ctx, name, "Dockerfile "+filepath.Base(b.File), last.files, last.Settings)
}

func (b *build) close() {
	for _, image := range b.held {
		_ = image.Close() // It only lets go of a lock.
	}
	if b.context != nil {
		b.context.view.Close()
	}
}

// parse returns the index of the stage to build.
func (b *build) parse() (target int, err error) {
	text, err := read(b.File)
	if err != nil {
		return 0, err
	}
	tree, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		return 0, withLine(err)
	}
	b.lexer = shell.NewLex(tree.EscapeToken)
	stages, arguments, err := instructions.Parse(tree.AST, nil)
	if b.stages = stages; err != nil {
		return 0, withLine(err)
	} else if len(stages) == 0 {
		return 0, errors.New("it has no FROM: start with one, such as \"FROM base\"")
	}
	b.global = map[string]string{}
	for _, side := range []string{"BUILD", "TARGET"} {
		b.global[side+"PLATFORM"], b.global[side+"OS"], b.global[side+"ARCH"] = platform, "linux", runtime.GOARCH
	}
	for _, declared := range arguments {
		if err := b.declare(declared.Args, b.global, func() []string { return pairs(b.global) }); err != nil {
			return 0, atLine(declared.Location(), err)
		}
	}
	if b.Target == "" {
		return len(stages) - 1, nil
	} else if index, found := instructions.HasStage(stages, b.Target); found {
		return index, nil
	}
	var names []string
	for _, each := range stages {
		names = append(names, each.Name)
	}
	return 0, fmt.Errorf("--target: it has no stage %.80q: the nearest is %q", b.Target, suggest.Nearest(b.Target, names))
}

// read returns a text file as a clean one would be.
func read(file string) ([]byte, error) {
	const largest = 1 << 20
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewUnixReader(opened), largest+1))
	if len(text) > largest {
		return nil, errors.New("it is larger than 1 MiB: keep content in files, and COPY them")
	}
	return text, err
}

// declare gives arguments their values: from the command line, else their default, else the global one.
func (b *build) declare(arguments []instructions.KeyValuePairOptional, into map[string]string, env func() []string) error {
	for _, argument := range arguments {
		value, known := b.Args[argument.Key]
		if b.used[argument.Key] = true; !known && argument.Value != nil {
			expanded, _, err := b.lexer.ProcessWord(*argument.Value, shell.EnvsFromSlice(env()))
			if value, known = expanded, true; err != nil {
				return err
			}
		} else if !known {
			value, known = b.global[argument.Key]
		}
		if known {
			into[argument.Key] = value
		}
	}
	return nil
}

func pairs(variables map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		list = append(list, name+"="+variables[name])
	}
	return list
}

// lineError is the failure of one instruction.
type lineError struct {
	line  int
	cause error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }
func (e lineError) Unwrap() error { return e.cause }

// atLine keeps the line of an error that comes from another stage.
func atLine(location []parser.Range, err error) error {
	if _, placed := errors.AsType[lineError](err); placed || err == nil || len(location) == 0 {
		return err
	}
	return lineError{location[0].Start.Line, err}
}

func withLine(err error) error {
	if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 && !strings.Contains(err.Error(), "on line") {
		return atLine(located.Locations[0], err)
	}
	return err
}
