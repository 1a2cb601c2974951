package changes

import (
	"cmp"
	"iter"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/upperdir"
)

// maxListings keeps those of a snapshot to 1 MiB.
const maxListings = 32 << 10

// A listing says that a snapshot has all the names of a folder for as long as that keeps its inode and ctime. A folder's
// ctime moves with each name that comes or goes, and says nothing of what the names stand for.
type listing struct {
	// offset is where the records of its entries start.
	offset int64
	inode  uint64
	ctime  int64
	// cost is what the names count against MaxNameBytes.
	cost int
}

// list returns the sorted names in s.dir, whose record s.known has just passed if inPrevious is set.
func (s *scanner) list(stat *unix.Stat_t, depth int, inPrevious bool) (iter.Seq[string], listing, error) {
	now, earlier := listing{inode: stat.Ino, ctime: stat.Ctim.Nano()}, s.out.previous.listings
	at, found := slices.BinarySearchFunc(earlier, s.known.offset, func(l listing, offset int64) int { return cmp.Compare(l.offset, offset) })
	if inPrevious && found && earlier[at].inode == now.inode && earlier[at].ctime == now.ctime && earlier[at].cost <= s.nameBudget {
		return s.known.names(depth), earlier[at], nil
	}
	names, cost, err := dirfd.Names(s.dir, s.nameBudget)
	now.cost = cost
	return slices.Values(names), now, err
}

// keep notes the listing of the folder whose record was just added, if that cannot change without getting another ctime.
func (s *scanner) keep(l listing) {
	if upperdir.TickEnd(l.ctime) < s.settledBefore && len(s.listings) < maxListings {
		l.offset = s.out.size()
		s.listings = append(s.listings, l)
	}
}
