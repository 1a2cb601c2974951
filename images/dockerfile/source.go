package dockerfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/hutch/hutch/images/internal/layer"
)

// A source is what COPY reads: the context, or an image. No path or link leads out of it.
type source struct {
	view *layer.View
	// ignored is nil for an image.
	ignored *patternmatcher.PatternMatcher
}

// open returns the source that --from names, or with "" the context, and the function that ends its use.
func (b *build) open(ctx context.Context, from string) (_ *source, done func(), err error) {
	if from == "" {
		if b.context == nil {
			b.context, err = openContext(cmp.Or(b.Context, filepath.Dir(b.File)), b.File)
		}
		return b.context, func() {}, err
	}
	var other *stage
	if index, notNumber := strconv.Atoi(from); notNumber == nil && index >= 0 && index < len(b.stages) {
		other, err = b.stage(ctx, index)
	} else {
		other, err = b.find(ctx, from, b.stages)
	}
	if err != nil {
		return nil, nil, err
	}
	view, err := other.view()
	if err != nil {
		return nil, nil, err
	}
	return &source{view: view}, view.Close, nil
}

func openContext(dir, dockerfile string) (*source, error) {
	text, err := read(dockerfile + ".dockerignore")
	if errors.Is(err, fs.ErrNotExist) {
		text, err = read(filepath.Join(dir, ".dockerignore"))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(".dockerignore: %w", err)
	}
	patterns, readErr := ignorefile.ReadAll(bytes.NewReader(text))
	ignored, err := patternmatcher.New(patterns)
	if err = cmp.Or(readErr, err); err != nil {
		return nil, fmt.Errorf(".dockerignore: %w", err)
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, fmt.Errorf("--context: %w", err)
	}
	view, err := layer.OpenView([]string{dir}, 0)
	if err != nil {
		return nil, fmt.Errorf("--context: %w", err)
	}
	return &source{view, ignored}, nil
}

func (s *source) hides(name string) bool {
	if name = strings.TrimPrefix(name, "/"); s.ignored == nil || name == "" || name == "." {
		return false
	}
	hidden, err := s.ignored.MatchesOrParentMatches(name)
	return hidden || err != nil
}

// mayHold reports whether a path is shown, or is a folder in which an exception may show something.
func (s *source) mayHold(name string, file *layer.File) bool {
	return !s.hides(name) || file.IsDir() && s.ignored.Exclusions()
}

// match returns the paths that a source of COPY names. A pattern may name none.
func (s *source) match(pattern string) (names []string, err error) {
	if climbs := path.Clean(pattern); s.ignored != nil && (climbs == ".." || strings.HasPrefix(climbs, "../")) {
		return nil, fmt.Errorf("%.200q is outside the context: choose a --context that holds it", pattern)
	}
	matches, err := s.view.Glob(pattern)
	for _, name := range matches {
		file, findErr := s.view.Find(name)
		if err = cmp.Or(err, findErr); file != nil && s.mayHold(name, file) && s.mayHold(file.Path, file) {
			names = append(names, name)
		}
	}
	switch {
	case err != nil || len(names) > 0 || strings.ContainsAny(pattern, "*?["):
		return names, err
	case s.ignored == nil:
		return nil, fmt.Errorf("%.200q is not in that image: check the path", pattern)
	}
	return nil, fmt.Errorf("%.200q is not in the context: check the path, --context and .dockerignore", pattern)
}

// walk visits what is in a folder, under the name to.
func (s *source) walk(dir *layer.File, to string, visit layer.Visitor) error {
	children, err := dir.Children()
	for _, child := range children {
		name := path.Join(to, path.Base(child.Path))
		if err == nil && !s.hides(child.Path) {
			err = child.Visit(name, visit)
		}
		if err == nil && s.mayHold(child.Path, child) {
			err = s.walk(child, name, visit)
		}
	}
	return err
}
