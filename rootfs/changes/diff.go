package changes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hutch/hutch/internal/dirfd"
)

// Diff calls visit for each change in scope between two snapshots, of which after is of the upper as it is now.
func (o *Overlay) Diff(ctx context.Context, before, after *Snapshot, scope *Scope, visit func(Change) error) error {
	if before == after && o.NewLowers == 0 {
		return nil
	}
	d := differ{Overlay: o, ctx: ctx, scope: scope, visit: visit, image: o.Lowers, before: before.cursor(), after: after.cursor()}
	for _, c := range []*cursor{d.before, d.after} {
		if c.current != nil && len(c.current.name()) == 0 {
			return visit(Change{Path: []byte("/"), Unexamined: true})
		}
	}
	root := folder{inside: scope.holdsRoot(), before: side{image: d.image.root(o.NewLowers).parts}, after: side{image: d.image.root(0).parts}}
	return errors.Join(d.compareFolder(&root), d.before.err, d.after.err)
}

type differ struct {
	*Overlay
	ctx           context.Context
	scope         *Scope
	visit         func(Change) error
	image         layers
	before, after *cursor
	path          []byte
}

// folder is a path that is a folder before, after, or both.
type folder struct {
	// depth is that of its entries' records.
	depth         int
	inside        bool
	before, after side
	// sameImage is set if both sides show the same of the image.
	sameImage bool
}

// side is what a path held at one of the two times.
type side struct {
	version *Version
	// image has the folders of the image whose entries show in this one, unless the upper covers them.
	image      []part
	unexamined bool
	// filled is set once a folder is known to have an entry.
	filled bool
}

// leaf returns the version, unless that is a folder whose entries speak for it.
func (s *side) leaf() *Version {
	if s.filled {
		return nil
	}
	return s.version
}

// compareFolder visits the names in both snapshots. Those of the image matter only if the sides show different ones.
func (d *differ) compareFolder(f *folder) (err error) {
	var fromImage []string
	if f.sameImage = slices.Equal(f.before.image, f.after.image); !f.sameImage {
		fromImage, err = d.image.names(slices.Concat(f.before.image, f.after.image), d.MaxNameBytes)
		if errors.Is(err, dirfd.ErrTooManyNames) {
			f.before.filled, f.after.filled = true, true
			return d.visit(Change{Path: d.path, Unexamined: true})
		}
	}
	for parent := len(d.path); err == nil; d.path = d.path[:parent] {
		d.skipEqualFiles(f)
		name, ok := firstName(d.before.peek(f.depth), d.after.peek(f.depth), fromImage)
		if !ok {
			break
		}
		if len(fromImage) > 0 && fromImage[0] == name {
			fromImage = fromImage[1:]
		}
		d.path = append(append(d.path, '/'), name...)
		if err = d.ctx.Err(); err == nil {
			err = d.compareName(f, name)
		}
	}
	return err
}

// skipEqualFiles is a short cut through the many files that a step leaves alone.
func (d *differ) skipEqualFiles(f *folder) {
	for f.sameImage {
		before, after := d.before.peek(f.depth), d.after.peek(f.depth)
		if before == nil || !bytes.Equal(before, after) || !before.isSettled() && !before.entry().digested {
			return
		}
		f.before.filled, f.after.filled = true, true
		d.before.advance()
		d.after.advance()
	}
}

func firstName(before, after record, fromImage []string) (first string, ok bool) {
	if len(fromImage) > 0 {
		first, ok = fromImage[0], true
	}
	for _, r := range []record{before, after} {
		if r != nil && (!ok || string(r.name()) < first) {
			first, ok = string(r.name()), true
		}
	}
	return first, ok
}

func (d *differ) compareName(parent *folder, name string) (err error) {
	f := folder{depth: parent.depth + 1}
	inImage, err := d.image.lookUp(parent.before.image, name)
	if err == nil {
		f.before, err = d.sideOf(d.before, parent.depth, name, &parent.before, inImage)
	}
	if err == nil && !parent.sameImage {
		inImage, err = d.image.lookUp(parent.after.image, name)
	}
	if err == nil {
		f.after, err = d.sideOf(d.after, parent.depth, name, &parent.after, inImage)
	}
	if err != nil {
		return fmt.Errorf("look for %.200q in the image: %w", d.path, err)
	}

	var visit bool
	if f.inside, visit = d.scope.enter(d.path, parent.inside); !visit {
		return nil
	}
	if f.before.unexamined || f.after.unexamined {
		return d.visit(Change{Path: d.path, Unexamined: true})
	}
	if f.before.version.IsDir() || f.after.version.IsDir() {
		if err := d.compareFolder(&f); err != nil {
			return err
		}
	}
	if !f.inside || f.before.version.IsDir() && f.after.version.IsDir() {
		return nil
	}
	return d.compareLeaves(f.before.leaf(), f.after.leaf())
}

// sideOf returns what the entry name of parent held in one snapshot.
func (d *differ) sideOf(snapshot *cursor, depth int, name string, parent *side, image merged) (s side, err error) {
	upper, inUpper := snapshot.take(depth, name)
	switch {
	case inUpper && upper.flags&whiteout == 0:
		s.version, s.unexamined = &upper.Version, upper.flags&unexamined != 0
	case !inUpper:
		s.version = image.version
	}
	if upper.redirect != "" {
		top := 0
		if snapshot == d.before {
			top = d.NewLowers
		}
		image, err = d.image.follow(parent.image, top, upper.redirect)
	}
	if s.version.IsDir() && upper.flags&opaque == 0 {
		s.image = image.parts
	}
	parent.filled = parent.filled || s.version != nil
	return s, err
}

func (d *differ) compareLeaves(before, after *Version) error {
	if before == after || before != nil && after != nil && before.InImage && *before == *after {
		return nil
	}
	if before != nil && after != nil && before.Mode == after.Mode && before.Size == after.Size && before.Target == after.Target {
		if err := errors.Join(d.digest(before), d.digest(after)); err != nil || before.Digest == after.Digest {
			return err
		}
	}
	return d.visit(Change{Path: d.path, Before: before, After: after})
}

// digest reads a file of the image, or one that a final snapshot had no reason to read.
func (d *differ) digest(version *Version) error {
	if version.digested || !version.IsFile() {
		return nil
	}
	file, err := d.Open(string(d.path), version)
	if err != nil {
		return err
	}
	defer file.Close()
	version.Digest, err = digestOf(d.ctx, file, version.Size)
	return err
}

// Files calls visit for each regular file in scope that the upper held. The bytes of path are reused.
func (s *Snapshot) Files(scope *Scope, visit func(path []byte, version *Version) error) error {
	c := s.cursor()
	var walk func(dir []byte, depth int, inside bool) error
	walk = func(dir []byte, depth int, inside bool) (err error) {
		for r := c.peek(depth); r != nil && err == nil; r = c.peek(depth) {
			e, path := r.entry(), append(append(dir, '/'), r.name()...)
			dir = path[:len(dir)] // Keeps the room that append made.
			c.advance()
			if inside, enter := scope.enter(path, inside); enter && e.IsDir() {
				err = walk(path, depth+1, inside)
			} else if inside && e.IsFile() {
				err = visit(path, &e.Version)
			}
		}
		return err
	}
	return errors.Join(walk(nil, 0, scope.holdsRoot()), c.err)
}
