// Package worktree says which of a sandbox's files git ignores and which it tracks. It runs no git: it reads the
// ignore files and the index itself, and takes both as hostile.
package worktree

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/inroot"
)

// readBudget bounds the bytes of all the ignore files and indexes that one Tree reads, and of the names in them.
const readBudget = 256 << 20

var errTooLarge = errors.New("git's ignore files and indexes are too large to read: leave them out with collect.exclude (--exclude)")

// Tree answers for one root at one time. It is quickest when asked in the order of a walk.
type Tree struct {
	root inroot.Root
	// folders leads from "/" to the folder that was last asked about.
	folders []folder
	budget  int
}

type folder struct {
	// path ends in a slash.
	path    string
	ignored bool
	// rules are all that apply inside, the strongest last.
	rules []rule
	// repository is nil outside one.
	repository *repository
}

// New reads nothing yet.
func New(root inroot.Root) *Tree { return &Tree{root: root, budget: readBudget} }

// Ignores reports whether the ignore rules cover an absolute path. They hold outside a repository too.
func (t *Tree) Ignores(name string, isDir bool) (bool, error) {
	parent, err := t.enter(name[:strings.LastIndexByte(name, '/')+1])
	return parent.ignored || ignores(parent.rules, name, isDir), err
}

// Tracks reports whether an absolute path is in its repository's index. With no index to read, known is false.
func (t *Tree) Tracks(name string) (tracked, known bool, err error) {
	parent, err := t.enter(name[:strings.LastIndexByte(name, '/')+1])
	if err != nil || parent.repository == nil {
		return false, false, err
	}
	names, err := t.index(parent.repository)
	return holds(names, strings.TrimPrefix(name, parent.repository.top)), names != nil, err
}

// Tracked returns the absolute paths in the index of the repository that holds a folder.
func (t *Tree) Tracked(dir string) (paths []string, err error) {
	inside, err := t.enter(strings.TrimSuffix(dir, "/") + "/")
	if err != nil || inside.repository == nil {
		return nil, err
	}
	names, err := t.index(inside.repository)
	for _, name := range names {
		paths = append(paths, inside.repository.top+name)
	}
	return paths, err
}

func (t *Tree) enter(dir string) (folder, error) {
	for len(t.folders) > 0 && !strings.HasPrefix(dir, t.folders[len(t.folders)-1].path) {
		t.folders = t.folders[:len(t.folders)-1]
	}
	var current folder
	if len(t.folders) > 0 {
		current = t.folders[len(t.folders)-1]
	}
	for current.path != dir {
		current.path = dir[:len(current.path)+strings.IndexByte(dir[len(current.path):], '/')+1]
		if current.ignored = current.ignored || ignores(current.rules, strings.TrimSuffix(current.path, "/"), true); !current.ignored {
			t.read(&current)
		}
		if t.budget < 0 || len(current.rules) > mostRules {
			return folder{}, errTooLarge
		}
		t.folders = append(t.folders, current)
	}
	return current, nil
}

// read adds a folder's own rules. A repository inside another starts afresh.
func (t *Tree) read(f *folder) {
	if gitDir := findGitDir(t.root, f.path); gitDir != "" {
		f.repository = &repository{top: f.path, gitDir: gitDir}
		f.rules = appendRules(nil, f.path, t.readFile(gitDir+"/info/exclude"))
	}
	f.rules = appendRules(f.rules, f.path, t.readFile(f.path+".gitignore"))
}

func (t *Tree) readFile(name string) string {
	content := t.root.Read(name, t.budget+1)
	t.budget -= len(content)
	return content
}

// findGitDir returns where the repository whose top is dir keeps its data, which need not exist. For any other folder it
// returns "".
func findGitDir(root inroot.Root, dir string) string {
	name := path.Join(dir, ".git")
	if root.Is(name, unix.S_IFDIR) {
		return name
	}
	if target, ok := strings.CutPrefix(strings.TrimSpace(root.Read(name, unix.PathMax)), "gitdir: "); ok {
		return under(dir, target)
	}
	return ""
}

// Missing returns a folder that the repository whose top is dir needs and the root lacks, or "".
func Missing(root inroot.Root, dir string) string {
	gitDir := findGitDir(root, dir)
	if gitDir == "" || !root.Exists(gitDir) {
		return gitDir
	}
	for line := range strings.Lines(root.Read(gitDir+"/objects/info/alternates", 64<<10)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !root.Exists(under(gitDir+"/objects", line)) {
			return under(gitDir+"/objects", line)
		}
	}
	return ""
}

func under(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}
