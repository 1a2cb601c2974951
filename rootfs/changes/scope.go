package changes

import (
	"bytes"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Scope is the part of the tree that matters. All its paths are absolute and clean. A nil Scope is everything.
type Scope struct {
	Roots []string
	// Exclude holds globs. One without a slash matches a name at any level below a root, one that starts with a slash
	// matches the whole path, and any other matches the path from the root on. A root itself is never excluded.
	Exclude []string
	// Hide holds paths that are left out with all that is below them.
	Hide []string
}

// Relative returns path from the deepest root that holds it on, or its last name if it is a root itself.
func (s *Scope) Relative(path string) string {
	relative := strings.TrimPrefix(path, "/")
	for _, root := range s.Roots {
		if root == path {
			return path[strings.LastIndexByte(path, '/')+1:]
		}
		if isBelow(path, root) && len(path)-len(root)-1 < len(relative) {
			relative = path[len(root)+1:]
		}
	}
	return relative
}

// Holds reports whether path is in the scope.
func (s *Scope) Holds(path []byte) bool {
	inside, visit := s.holdsRoot(), true
	for end := 2; end <= len(path) && visit; end++ {
		if end == len(path) || path[end] == '/' {
			inside, visit = s.enter(path[:end], inside)
		}
	}
	return inside
}

func isBelow[P, D string | []byte](path P, dir D) bool {
	return len(path) > len(dir) && path[len(dir)] == '/' && string(path[:len(dir)]) == string(dir)
}

func (s *Scope) holdsRoot() bool { return s == nil || slices.Contains(s.Roots, "/") }

// enter says whether path is in the scope, given whether its parent is, and whether a walk must visit it: it may also
// lie on the way to a root.
func (s *Scope) enter(path []byte, parentInside bool) (inside, visit bool) {
	if s == nil {
		return true, true
	}
	if slices.Contains(s.Hide, string(path)) {
		return false, false
	}
	for _, root := range s.Roots {
		if root == string(path) {
			return true, true
		}
		visit = visit || isBelow(root, path)
	}
	inside = parentInside && !s.excludes(path)
	return inside, inside || visit
}

func (s *Scope) excludes(path []byte) bool {
	name := string(path[bytes.LastIndexByte(path, '/')+1:])
	for _, glob := range s.Exclude {
		subject := name
		switch glob = strings.TrimSuffix(glob, "/"); {
		case strings.HasPrefix(glob, "/"):
			subject = string(path)
		case strings.Contains(glob, "/"):
			glob, subject = strings.TrimPrefix(glob, "./"), s.Relative(string(path))
		}
		if doublestar.MatchUnvalidated(glob, subject) {
			return true
		}
	}
	return false
}
