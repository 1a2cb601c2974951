package checkpoint

import (
	"slices"
	"strings"
)

type action uint8

const (
	// merge gives a folder its attributes, and carries out its children.
	merge action = iota
	// replace copies all that is at the name, in place of what was.
	replace
	remove
)

// A plan says what a layer holds at one name.
type plan struct {
	name     string
	action   action
	children []plan
}

// difference plans the layer that turns one state of an upper dir's folder into a later one. Both must show the same of
// the layers below them.
func difference(before, now *node) (p plan, changed bool) {
	p = plan{name: now.Name}
	earlier := before.Children
	// passUntil plans the removal of the earlier names that come first.
	passUntil := func(reached func(old *node) bool) {
		for ; len(earlier) > 0 && !reached(earlier[0]); earlier = earlier[1:] {
			if earlier[0].Kind != whiteout {
				p.children = append(p.children, plan{name: earlier[0].Name, action: remove})
			}
		}
	}
	for _, child := range now.Children {
		var old *node
		if passUntil(func(old *node) bool { return old.Name >= child.Name }); len(earlier) > 0 && earlier[0].Name == child.Name {
			old, earlier = earlier[0], earlier[1:]
		}
		if next, changed := differenceAt(old, child); changed {
			p.children = append(p.children, next)
		}
	}
	passUntil(func(*node) bool { return false })
	return p, len(p.children) > 0 || !now.sameAs(before)
}

// differenceAt takes a nil before for a name that is new.
func differenceAt(before, now *node) (p plan, changed bool) {
	switch {
	case now.Kind == whiteout:
		return plan{name: now.Name, action: remove}, before == nil || before.Kind != whiteout
	case now.Kind == other:
		return plan{name: now.Name, action: replace}, before == nil || !now.sameAs(before)
	case before == nil && now.Below == "":
		return difference(&node{}, now)
	case before != nil && before.Kind == folder && before.Below == now.Below:
		return difference(before, now)
	}
	return plan{name: now.Name, action: replace}, true
}

func (n *node) sameAs(before *node) bool {
	return n.Kind == before.Kind && n.Inode == before.Inode && n.Changed == before.Changed && n.Changed != 0
}

// fold returns what two layers hold together at one name, as far as a plan needs it. It leaves both as they are.
func fold(top, bottom *node) *node {
	switch {
	case top.Kind != folder || top.Below != "":
		return top
	case bottom.Kind != folder || bottom.Below != "":
		return &node{Name: top.Name, Below: opaque}
	}
	both := &node{Name: top.Name}
	for _, child := range top.Children {
		if below := bottom.child(child.Name); below != nil {
			child = fold(child, below)
		}
		both.Children = append(both.Children, child)
	}
	for _, child := range bottom.Children {
		if top.child(child.Name) == nil {
			both.Children = append(both.Children, child)
		}
	}
	slices.SortFunc(both.Children, func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
	return both
}

// dropIdleWhiteouts keeps only the removals that hide something. In a folder that merges with none, overlayfs would list
// a whiteout as a file.
func (p *plan) dropIdleWhiteouts(path string, hides func(path string) (bool, error)) (err error) {
	kept := p.children[:0]
	for _, child := range p.children {
		needed := true
		switch child.action {
		case merge:
			err = child.dropIdleWhiteouts(path+"/"+child.name, hides)
		case remove:
			needed, err = hides(path + "/" + child.name)
		case replace:
		}
		if err != nil {
			return err
		} else if needed {
			kept = append(kept, child)
		}
	}
	p.children = kept
	return nil
}
