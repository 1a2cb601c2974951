package changes

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// Rebase returns base with what happened between before and after applied to it, so that a later [Overlay.Diff] from
// the result shows every change since base but those. Outside scope, of which base knows nothing, it is after.
// If it returns base itself, that needed no change.
func (o *Overlay) Rebase(base, before, after *Snapshot, scope *Scope) (*Snapshot, error) {
	r := rebaser{scope: scope, base: base.cursor(), before: before.cursor(), after: after.cursor()}
	r.out = recorder{spillDir: o.SpillDir, previous: base, repeated: base.cursor()}
	if err := errors.Join(r.folder(0, scope.holdsRoot()), r.base.err, r.before.err, r.after.err); err != nil {
		return nil, errors.Join(err, r.out.next.Close())
	}
	return r.out.finish()
}

type rebaser struct {
	scope               *Scope
	base, before, after *cursor
	out                 recorder
	path                []byte
	// parents are folders that base lacks. They are written only if something is written below them.
	parents []record
}

func (r *rebaser) folder(depth int, inside bool) error {
	parent := len(r.path)
	defer func() { r.path = r.path[:parent] }()
	for {
		var inBase []string
		if next := r.base.peek(depth); next != nil {
			inBase = []string{string(next.name())}
		}
		name, ok := firstName(r.before.peek(depth), r.after.peek(depth), inBase)
		if !ok {
			return nil
		}
		r.path = append(append(r.path[:parent], '/'), name...)
		if err := r.name(name, depth, inside); err != nil {
			return err
		}
	}
}

func (r *rebaser) name(name string, depth int, parentInside bool) error {
	base, inBase := r.base.take(depth, name)
	before, inBefore := r.before.take(depth, name)
	after, inAfter := r.after.take(depth, name)
	inside, known := r.scope.enter(r.path, parentInside)
	sameFolder := after.IsDir() && after.flags&unexamined == 0 && (!inBefore || before.IsDir() && before.flags == after.flags && before.redirect == after.redirect)
	remade := inBefore && before.flags&whiteout != 0 && after.IsDir() && after.flags == opaque
	switch {
	case !known:
		return r.copyTree(r.after, after, inAfter, depth, name)
	case base.flags&unexamined != 0, inAfter && after.Mode == 0: // The second was outside the scope of after.
	case remade, sameFolder && (base.IsDir() || !inBefore):
		if !base.IsDir() {
			// Base may lie on fewer layers than after, so only base can say whether they are hidden here.
			base = after
			if base.flags &^= opaque; inBase {
				base.flags |= opaque
			}
		}
		if err := r.add(base.appendRecord(nil, depth, name)); err != nil {
			return err
		}
		return r.folder(depth+1, inside)
	case sameFolder:
		if after.flags, after.redirect = 0, ""; inBase {
			after.flags = opaque // What base has there hides the image's folder.
		}
		r.parents = append(r.parents, after.appendRecord(nil, depth, name))
		if err := r.folder(depth+1, inside); err != nil || len(r.parents) == 0 {
			return err
		}
		r.parents = r.parents[:len(r.parents)-1]
	case inBefore == inAfter && before.sameAs(&after):
	case inAfter:
		return r.copyTree(r.after, after, true, depth, name)
	default:
		gone := entry{Version: Version{Mode: unix.S_IFCHR}, flags: whiteout}
		return r.add(gone.appendRecord(nil, depth, name))
	}
	return r.copyTree(r.base, base, inBase, depth, name)
}

// sameAs is false for a file that was written again with the same content.
func (e *entry) sameAs(other *entry) bool {
	return e.Mode == other.Mode && e.Size == other.Size && e.Target == other.Target && e.redirect == other.redirect && e.flags&^settled == other.flags&^settled &&
		e.inode == other.inode && e.ctime == other.ctime && (!e.digested || !other.digested || e.Digest == other.Digest)
}

// copyTree writes the entry that was just taken from a cursor, if there was one, and all that is below it.
func (r *rebaser) copyTree(from *cursor, top entry, found bool, depth int, name string) error {
	if !found {
		return nil
	}
	err := r.add(top.appendRecord(nil, depth, name))
	for ; err == nil && from.current != nil && from.current.depth() > depth; from.advance() {
		err = r.add(from.current)
	}
	return err
}

func (r *rebaser) add(next record) error {
	for _, each := range append(slices.Clip(r.parents), next) {
		if err := r.out.add(each); err != nil {
			return err
		}
	}
	r.parents = nil
	return nil
}
