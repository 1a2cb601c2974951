package rootless

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	subid "github.com/moby/sys/user"

	"github.com/hutch/hutch/internal/host"
)

// idKind is where one kind of subordinate id is granted, and the set-uid program that maps it.
type idKind struct{ file, mapper, usermodFlag string }

var (
	subordinateUIDs = idKind{"/etc/subuid", "newuidmap", "--add-subuids"}
	subordinateGIDs = idKind{"/etc/subgid", "newgidmap", "--add-subgids"}
)

// firstSubordinateID is where useradd starts to hand them out.
const firstSubordinateID = 100_000

// mapCommand returns the command that maps this process's ids, a word on each line.
func mapCommand(kind idKind, name string, ownID int) (string, error) {
	mapper, err := exec.LookPath(kind.mapper)
	if err != nil {
		mapper, err = exec.LookPath("/usr/bin/" + kind.mapper)
	}
	if err != nil {
		return "", &host.Unfit{
			Problem: kind.mapper + " is not installed, and an ordinary user needs it",
			Remedy:  `run "sudo apt-get install uidmap" (elsewhere the package is shadow-utils)`,
		}
	}
	granted, _ := subid.ParseSubIDFile(kind.file) // A file that cannot be read grants nothing.
	ranges, count := pickRanges(granted, name, os.Geteuid())
	if count < host.IDCount {
		return "", tooFewIDs(kind, name, count)
	}
	return mapper + strings.ReplaceAll(fmt.Sprintf(" %d 0 %d 1%s", os.Getpid(), ownID, ranges), " ", "\n"), nil
}

// pickRanges takes a user's ranges in the file's order, until they are enough. Files on disk keep these ids, so the
// same file must always give the same choice.
func pickRanges(granted []subid.SubID, name string, uid int) (ranges string, count int64) {
	var taken []subid.SubID
next:
	for _, grant := range granted {
		grant.Count = min(grant.Count, host.IDCount-count)
		if grant.Count <= 0 || grant.Name != name && grant.Name != strconv.Itoa(uid) {
			continue
		}
		for _, other := range taken {
			if grant.SubID < other.SubID+other.Count && other.SubID < grant.SubID+grant.Count {
				continue next // The kernel refuses a map that overlaps itself.
			}
		}
		ranges += fmt.Sprintf(" %d %d %d", count+1, grant.SubID, grant.Count)
		taken, count = append(taken, grant), count+grant.Count
	}
	return ranges, count
}

// tooFewIDs offers a range that no one has, for each kind of id that the user is short of.
func tooFewIDs(kind idKind, name string, count int64) error {
	command := []string{"sudo usermod"}
	for _, kind := range []idKind{subordinateUIDs, subordinateGIDs} {
		granted, _ := subid.ParseSubIDFile(kind.file)
		free := int64(firstSubordinateID)
		for _, grant := range granted {
			free = max(free, grant.SubID+grant.Count)
		}
		if _, held := pickRanges(granted, name, os.Geteuid()); held < host.IDCount {
			command = append(command, kind.usermodFlag, fmt.Sprint(free, "-", free+host.IDCount-1))
		}
	}
	return &host.Unfit{
		Problem: fmt.Sprintf("%s grants %s %d subordinate ids, and a sandbox needs %d", kind.file, name, count, host.IDCount),
		Remedy:  fmt.Sprintf(`run "%s %s"`, strings.Join(command, " "), name),
	}
}
