package sandboxes

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/images"
)

// stockTemplates stand for the one stock image that has Python, Node.js, git and a compiler together, as E2B's have.
var stockTemplates = map[string]string{"base": "polyglot", "code-interpreter-v1": "polyglot"}

var snapshotName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}(:[a-z0-9._-]{1,32})?$`)

// Snapshot is an image of a sandbox's files. The image's name holds its owner, its sandbox, its time and its ID.
type Snapshot struct {
	// ID is NAME:TAG, and serves as a template.
	ID, SandboxID string
	Named         bool
	Created       time.Time
	image         string
}

// unnamed starts the ID of a snapshot that was given no name.
const unnamed = "snapshot-"

// Is reports whether a template names it. With no tag, it means "default".
func (s Snapshot) Is(template string) bool { return s.ID == withTag(template) }

func withTag(name string) string {
	if name = strings.ToLower(name); strings.Contains(name, ":") {
		return name
	}
	return name + ":default"
}

func (r *Registry) snapshotPrefix() string { return grants.SnapshotPrefix + r.owner + "-" }

func (r *Registry) imageOf(template string) (string, error) {
	if image := cmp.Or(r.config.Templates[template], stockTemplates[template]); image != "" {
		return image, nil
	}
	snapshots, err := r.Snapshots()
	if at := slices.IndexFunc(snapshots, func(s Snapshot) bool { return s.Is(template) }); at >= 0 {
		return snapshots[at].image, nil
	} else if grants.IsSnapshot(template) || images.CheckName(template) != nil {
		return "", fault.New(http.StatusNotFound, "template %.200q was not found: give the name of an image or a snapshot", template)
	}
	return template, err
}

// Snapshots lists those that were made with this key, the newest first.
func (r *Registry) Snapshots() (snapshots []Snapshot, err error) {
	store, err := images.Open(r.config.Grants.Options.Home)
	if err != nil {
		return nil, err
	}
	infos, err := store.List()
	for _, info := range infos {
		if rest, own := strings.CutPrefix(info.Name, r.snapshotPrefix()); own {
			sandbox, rest, _ := strings.Cut(rest, "-")
			stamp, id, _ := strings.Cut(rest, "-")
			created, _ := strconv.ParseInt(stamp, 10, 64)
			snapshots = append(snapshots, Snapshot{ID: id, SandboxID: sandbox, Named: !strings.HasPrefix(id, unnamed), Created: time.Unix(0, created), image: info.Name})
		}
	}
	slices.SortStableFunc(snapshots, func(a, b Snapshot) int { return b.Created.Compare(a.Created) })
	return snapshots, err
}

// TakeSnapshot replaces any of the same name, which may be "".
func (r *Registry) TakeSnapshot(ctx context.Context, box *Sandbox, name string) (Snapshot, error) {
	taken := Snapshot{ID: withTag(cmp.Or(name, unnamed+rand.Text())), SandboxID: box.ID, Named: name != "", Created: time.Now()}
	if bare, _, _ := strings.Cut(taken.ID, ":"); !snapshotName.MatchString(taken.ID) || cmp.Or(r.config.Templates[bare], stockTemplates[bare]) != "" {
		return taken, fault.Invalid("name: %.120q cannot name a snapshot: use up to 64 letters, digits, dots, dashes and underscores, and no template's name", name)
	}
	taken.image = fmt.Sprintf("%s%s-%d-%s", r.snapshotPrefix(), box.ID, taken.Created.UnixNano(), taken.ID)
	release, err := r.reserveSnapshot(taken)
	if err != nil {
		return taken, err
	}
	defer release()
	if _, err := box.Session.Commit(ctx, taken.image); err != nil {
		return taken, err
	}
	_, err = r.removeSnapshots(func(s Snapshot) bool { return s.ID == taken.ID && s.Created.Before(taken.Created) })
	return taken, err
}

// reserveSnapshot keeps room for one until release.
func (r *Registry) reserveSnapshot(taken Snapshot) (release func(), err error) {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	snapshots, err := r.Snapshots()
	if err != nil {
		return nil, err
	}
	if others := slices.DeleteFunc(snapshots, func(s Snapshot) bool { return s.ID == taken.ID }); len(others)+int(r.taking.Load()) >= r.config.Max {
		return nil, fault.New(http.StatusTooManyRequests, "the server keeps at most %d snapshots: delete one, or have the operator raise --max-sandboxes", r.config.Max)
	}
	r.taking.Add(1)
	return func() { r.taking.Add(-1) }, nil
}

// RemoveSnapshot never removes any other image.
func (r *Registry) RemoveSnapshot(template string) error {
	found, err := r.removeSnapshots(func(s Snapshot) bool { return s.Is(template) })
	if !found && err == nil {
		return fault.New(http.StatusNotFound, "snapshot %.200q was not found", template)
	}
	return err
}

func (r *Registry) removeSnapshots(chosen func(Snapshot) bool) (found bool, err error) {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	store, err := images.Open(r.config.Grants.Options.Home)
	if err != nil {
		return false, err
	}
	snapshots, err := r.Snapshots()
	for _, s := range snapshots {
		if chosen(s) {
			found, err = true, cmp.Or(err, store.Remove(s.image))
		}
	}
	return found, err
}
