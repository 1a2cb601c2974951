package changes

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/upperdir"
)

// heldLevels is how many folders along a path stay open. The walk returns to deeper ones through "..".
const heldLevels = 32

// ScanOptions say how much a snapshot must know.
type ScanOptions struct {
	// Scope is nil for the whole upper.
	Scope *Scope
	// Final is for a snapshot that will be compared only with earlier ones, before anything runs again. New files are
	// then not read.
	Final bool
}

// Scan records the upper dir. It reads only the files that may have changed since previous. If it returns previous
// itself, nothing has.
func (o *Overlay) Scan(ctx context.Context, previous *Snapshot, options ScanOptions) (*Snapshot, error) {
	root, err := unix.Openat(int(o.Upper.Fd()), ".", dirfd.DirFlags, 0)
	if err != nil {
		return nil, fmt.Errorf("open the upper dir: %w", err)
	}
	s := scanner{
		ScanOptions: options, ctx: ctx, dir: root, maxPath: o.MaxPathBytes, nameBudget: o.MaxNameBytes,
		known: previous.cursor(), confirmed: o.confirm(ctx, previous, options.Scope),
		out: recorder{spillDir: o.SpillDir, previous: previous, repeated: previous.cursor()},
	}
	defer func() { _ = unix.Close(s.dir) }()
	if !options.Final {
		s.settledBefore = upperdir.SettledBefore(root)
	}
	snapshot, err := s.scanRoot()
	if err != nil {
		_ = s.out.next.Close()
		return nil, fmt.Errorf("look for changes in %.200q: %w", "/"+string(s.path[min(1, len(s.path)):]), err)
	}
	if !options.Final {
		snapshot.listings = s.listings
	}
	return snapshot, nil
}

type scanner struct {
	ScanOptions
	ctx           context.Context
	maxPath       int
	nameBudget    int
	settledBefore int64

	// dir is the open folder that the walk is in, and path the entry that it is at.
	dir  int
	path []byte

	known     *cursor
	confirmed confirmed
	out       recorder
	listings  []listing
	// linked has the large files with several names, by inode, so that each is read once.
	linked  map[uint64]entry
	scratch []byte
}

func (s *scanner) scanRoot() (*Snapshot, error) {
	names, cost, err := dirfd.Names(s.dir, s.nameBudget)
	if errors.Is(err, dirfd.ErrTooManyNames) {
		// The root has no record, so one without a name stands for it.
		err = s.addUnexamined(&entry{Version: Version{Mode: unix.S_IFDIR}}, 0, "")
	}
	s.nameBudget -= cost
	if err == nil {
		err = s.scanNames(slices.Values(names), 0, s.Scope.holdsRoot())
	}
	if err = errors.Join(err, s.known.err); err != nil {
		return nil, err
	}
	return s.out.finish()
}

func (s *scanner) scanNames(names iter.Seq[string], depth int, inside bool) error {
	parent := len(s.path)
	for name := range names {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		s.path = append(append(s.path[:parent], '/'), name...)
		var err error
		if inside, visit := s.Scope.enter(s.path, inside); visit {
			err = s.scanName(name, depth, inside)
		} else {
			// The bare name shows that its folder is not empty.
			err = s.add(&entry{}, depth, name)
		}
		if err != nil {
			return err
		}
	}
	s.path = s.path[:parent]
	return nil
}

func (s *scanner) scanName(name string, depth int, inside bool) (err error) {
	if s.known.seek(depth, name) && s.confirmed.holds(s.known) {
		defer s.known.advance()
		return s.out.add(s.known.current)
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(s.dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	before, _ := s.known.take(depth, name)
	var now entry
	if now.Version, err = versionOf(s.dir, name, &stat); err != nil {
		return err
	}
	switch {
	case now.IsDir():
		return s.scanDir(&now, &before, &stat, depth, name, inside)
	case now.IsFile():
		err = s.identify(&now, &before, name, &stat)
	case upperdir.IsWhiteout(&stat):
		now.flags = whiteout
	}
	if err != nil {
		return err
	}
	return s.add(&now, depth, name)
}

func (s *scanner) scanDir(dir, before *entry, stat *unix.Stat_t, depth int, name string, inside bool) error {
	if len(s.path) > s.maxPath {
		return s.addUnexamined(dir, depth, name)
	}
	return s.within(name, depth, func() error {
		if hides, err := upperdir.IsOpaque(s.dir); err != nil {
			return err
		} else if hides {
			dir.flags |= opaque
		} else if dir.redirect, err = upperdir.RedirectOf(s.dir); err != nil {
			return err
		}
		names, listed, err := s.list(stat, depth+1, before.IsDir())
		if errors.Is(err, dirfd.ErrTooManyNames) {
			return s.addUnexamined(dir, depth, name)
		}
		if err = errors.Join(err, s.add(dir, depth, name)); err != nil {
			return err
		}
		s.keep(listed)
		s.nameBudget -= listed.cost
		defer func() { s.nameBudget += listed.cost }()
		return s.scanNames(names, depth+1, inside)
	})
}

// within runs visit with the folder name as s.dir.
func (s *scanner) within(name string, depth int, visit func() error) error {
	parent := s.dir
	child, err := unix.Openat(parent, name, dirfd.DirFlags, 0)
	if err != nil {
		return err
	}
	var left unix.Stat_t
	if depth >= heldLevels && unix.Fstat(parent, &left) == nil {
		_ = unix.Close(parent)
		parent = -1
	}
	s.dir = child
	if err = visit(); err == nil && parent < 0 {
		parent, err = reopenParent(s.dir, &left)
	}
	_ = unix.Close(s.dir)
	s.dir = parent
	return err
}

// reopenParent makes sure that ".." is where the walk came from. Had a folder moved, it could lead out of the upper.
func reopenParent(dir int, left *unix.Stat_t) (int, error) {
	parent, err := unix.Openat(dir, "..", dirfd.DirFlags, 0)
	if err != nil {
		return -1, err
	}
	var found unix.Stat_t
	if unix.Fstat(parent, &found) != nil || found.Dev != left.Dev || found.Ino != left.Ino {
		_ = unix.Close(parent)
		return -1, errors.New("the folder was moved meanwhile")
	}
	return parent, nil
}

// identify gives a regular file its digest, from the previous snapshot if that is sure to hold.
func (s *scanner) identify(now, before *entry, name string, stat *unix.Stat_t) error {
	now.inode, now.ctime = stat.Ino, stat.Ctim.Nano()
	if before.stillHolds(stat) {
		*now = *before
		return nil
	}
	if s.Final && (before.Mode != now.Mode || before.Size != now.Size) {
		return nil
	}
	if stat.Nlink == 1 || stat.Blocks*512 <= dirfd.BlockSize {
		return s.read(now, name)
	}
	if other, ok := s.linked[now.inode]; ok {
		*now = other
		return nil
	}
	if s.linked == nil {
		s.linked = map[uint64]entry{}
	}
	err := s.read(now, name)
	s.linked[now.inode] = *now
	return err
}

func (s *scanner) read(now *entry, name string) error {
	file, err := dirfd.OpenFile(s.dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	now.Digest, err = digestOf(s.ctx, file, now.Size)
	now.digested = true
	if upperdir.TickEnd(now.ctime) < s.settledBefore && protectMappings(file) {
		now.flags |= settled
	}
	return err
}

func (s *scanner) add(e *entry, depth int, name string) error {
	s.scratch = e.appendRecord(s.scratch[:0], depth, name)
	return s.out.add(s.scratch)
}

func (s *scanner) addUnexamined(dir *entry, depth int, name string) error {
	dir.flags |= unexamined
	// Equal records no longer show that nothing changed.
	return errors.Join(s.out.diverge(), s.add(dir, depth, name))
}
