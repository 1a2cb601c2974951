package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/images/internal/debian"
	"github.com/hutch/hutch/images/internal/oci"
	"github.com/hutch/hutch/images/internal/recipe"
	"github.com/hutch/hutch/internal/suggest"
)

// lockPoll is how often a build looks whether another of the same image has ended.
const lockPoll = 200 * time.Millisecond

// Builder builds images from recipes. It fetches the lists of packages once, however many it builds.
type Builder struct {
	// Force builds an image again though its recipe is unchanged, which brings in updated packages.
	Force bool
	// Sandbox runs the commands of users' recipes. Stock recipes need none.
	Sandbox Sandbox

	store *Store
	apts  map[debian.Release]*debian.Apt
	work  *scratch
}

// Built is the outcome of a build.
type Built struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Changed is false if the image was up to date.
	Changed bool `json:"changed"`
}

// StockImage is an image whose recipe is embedded in hutch.
type StockImage struct{ Name, Description string }

// Stock lists the images that [Builder.Stock] can build.
func Stock() (list []StockImage) {
	for _, name := range recipe.StockNames() {
		list = append(list, StockImage{name, recipe.Stock(name).Description})
	}
	return list
}

// NewBuilder returns a Builder, which must be closed.
func (s *Store) NewBuilder() *Builder { return &Builder{store: s} }

// Close removes the Builder's temporary files.
func (b *Builder) Close() error {
	if b.work == nil {
		return nil
	}
	work := b.work
	b.work, b.apts = nil, nil
	return work.remove()
}

// Stock builds an embedded recipe, after those that it stands on.
func (b *Builder) Stock(ctx context.Context, name string) (Built, error) {
	if name = strings.ToLower(name); recipe.Stock(name) == nil {
		return Built{}, fmt.Errorf("there is no stock recipe %.80q: the nearest is %q, of %s; for a recipe of your own, give its file with --file",
			name, suggest.Nearest(name, recipe.StockNames()), strings.Join(recipe.StockNames(), ", "))
	}
	image, changed, err := b.stock(ctx, name, false)
	digest, err := digestAndClose(image, err)
	return Built{name, digest, changed}, err
}

// lockName waits until no other command builds this name. The one that waited then finds the image up to date.
func (b *Builder) lockName(ctx context.Context, name string) (*os.File, error) {
	if err := b.store.create(); err != nil {
		return nil, b.store.explain(err)
	}
	for {
		lock, err := openLocked(b.store.path(buildsDir, fileOf(name)), os.O_CREATE, unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return lock, err
		}
		b.stage(name, "waiting for another build of it")
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(lockPoll):
		}
	}
}

// current returns the image of a name if it was built from exactly these inputs, or else nil.
func (b *Builder) current(name, inputs string) *Image {
	found, err := b.store.readLabel(name)
	if err != nil || found.Recipe != inputs {
		return nil
	}
	image, _ := b.store.hold(found.Digest)
	return image
}

// stage reports a step, and returns the function that reports its output.
func (b *Builder) stage(name, doing string) func(line string) {
	log := func(line string) { b.store.Report(Progress{Stage: name + ": " + doing, Detail: line}) }
	log("")
	return log
}

func (b *Builder) aptOf(ctx context.Context, name string, release debian.Release) (*debian.Apt, error) {
	if apt := b.apts[release]; apt != nil {
		return apt, nil
	}
	archive, err := debian.OpenArchive(oci.NewTransport(), func(warning string) { b.store.Report(Progress{Warning: warning}) })
	if err != nil {
		return nil, err
	}
	if b.work == nil {
		work, err := b.store.newScratch()
		if err != nil {
			return nil, err
		}
		b.work, b.apts = work, map[debian.Release]*debian.Apt{}
	}
	apt, err := debian.NewApt(ctx, archive, release, filepath.Join(b.work.dir, release.Codename), b.stage(name, "reading Debian's lists of packages"))
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.apts[release] = apt
	return apt, nil
}

// download fetches into dir, which it makes, the packages that a system with these layers lacks.
func (b *Builder) download(ctx context.Context, name string, packages, layers []string, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil || len(packages) == 0 {
		return err
	}
	status, err := debian.Status(layers)
	if err != nil {
		return err
	}
	release, known := debian.SystemRelease(layers)
	if !known {
		return fmt.Errorf(`"packages" need a parent of %s, and this one is another system: install them with a "run" command and "allow_hosts"`, debian.KnownReleases)
	}
	apt, err := b.aptOf(ctx, name, release)
	if err != nil {
		return err
	}
	if err := apt.Download(ctx, packages, status, dir, b.stage(name, "downloading packages")); err != nil {
		return fmt.Errorf("download packages: %w", err)
	}
	return nil
}
