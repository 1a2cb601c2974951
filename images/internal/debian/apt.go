package debian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const parallelDownloads = 4

// Apt is a release's own apt, in a root of its own. It only chooses packages: it has no network, and installs nothing.
type Apt struct {
	archive *Archive
	root    string
	index   index
}

// NewApt fetches a release's lists of packages, and sets up its apt in dir, which it makes.
func NewApt(ctx context.Context, archive *Archive, release Release, dir string, log func(string)) (*Apt, error) {
	a := &Apt{archive: archive, root: filepath.Join(dir, "root"), index: index{}}
	var lists []byte
	for i, suite := range []struct {
		mirror *url.URL
		suffix string
	}{{archive.main, ""}, {archive.main, "-updates"}, {archive.security, "-security"}} {
		name := release.Codename + suite.suffix
		log(name)
		list, err := archive.list(ctx, suite.mirror, name)
		if i > 0 && errors.Is(err, errNotFound) {
			archive.warn(fmt.Sprintf("%s has no %s, so the image may lack fixes", suite.mirror.Redacted(), name))
		} else if err != nil {
			return nil, err
		}
		a.index.add(string(list), suite.mirror)
		lists = append(append(lists, list...), '\n')
	}
	packages := filepath.Join(dir, "packages")
	if err := a.fetch(ctx, a.index.closure("apt", "dpkg"), packages, log); err != nil {
		return nil, err
	}
	if err := unpack(ctx, packages, a.root); err != nil {
		return nil, err
	}
	return a, errors.Join(os.RemoveAll(packages), os.WriteFile(filepath.Join(a.root, "Packages"), lists, 0o644))
}

// Download fetches into dir the packages that a system with this dpkg status lacks, with all that they depend on. Of
// "a|b" it takes the first that there is, if any.
func (a *Apt) Download(ctx context.Context, packages []string, status []byte, dir string, log func(string)) error {
	chosen, err := a.choose(ctx, packages, status)
	if err != nil {
		return err
	}
	return a.fetch(ctx, chosen, dir, log)
}

// choose returns the packages in the order in which apt would unpack them.
func (a *Apt) choose(ctx context.Context, packages []string, status []byte) (chosen []entry, err error) {
	if err := os.WriteFile(filepath.Join(a.root, "status"), status, 0o644); err != nil {
		return nil, err
	}
	args := []string{
		"chroot", a.root, "/usr/bin/apt-get", "install", "--simulate", "--yes", "--no-remove", "--no-install-recommends", "--with-source", "/Packages",
		"-o", "Dir::State::status=/status", "-o", "APT::Architectures=" + runtime.GOARCH, "-o", "Dir::Log=/dev/null",
		"-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=", "-o", "APT::Sandbox::User=root", "--",
	}
	for _, name := range packages {
		if strings.Contains(name, "|") {
			name = a.index.firstOf(name)
		}
		if name != "" {
			args = append(args, name)
		}
	}
	var unknown error
	// A line is "Inst NAME [INSTALLED] (VERSION ...".
	read := func(line string) {
		if rest, isInstall := strings.CutPrefix(line, "Inst "); isInstall {
			name, rest, _ := strings.Cut(rest, " ")
			_, rest, _ = strings.Cut(rest, "(")
			version, _, _ := strings.Cut(rest, " ")
			if found, listed := a.index.find(name, version); listed {
				chosen = append(chosen, found)
			} else {
				unknown = fmt.Errorf("apt chose a package that is in no list: %.200q", line)
			}
		}
	}
	err = run(ctx, command{args: args, env: []string{searchPath, "LC_ALL=C"}, log: read})
	return chosen, cmp.Or(err, unknown)
}

// fetch makes dir. The names of the files in it sort as the entries do.
func (a *Apt) fetch(ctx context.Context, entries []entry, dir string, log func(string)) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	var logging sync.Mutex
	for i, each := range entries {
		group.Go(func() error {
			wanted := each.file()
			name := path.Base(wanted.url.Path)
			logging.Lock()
			log(fmt.Sprintf("%d of %d: %s", i+1, len(entries), name))
			logging.Unlock()
			out, err := os.Create(filepath.Join(dir, fmt.Sprintf("%05d-%s", i, name)))
			if err != nil {
				return err
			}
			err = a.archive.fetch(ctx, wanted, func() io.Writer { return io.NewOffsetWriter(out, 0) })
			return errors.Join(err, out.Chmod(0o644), out.Close())
		})
	}
	return group.Wait()
}
