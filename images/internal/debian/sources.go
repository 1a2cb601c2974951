package debian

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hutch/hutch/internal/textfile"
)

// splitSources copies each entry of the host's sources to a file of its own. apt names the file that an index comes
// from, so entries can then be dropped one by one, while those that stay keep all their options.
func (a *Apt) splitSources(ctx context.Context) error {
	list, err := hostSetting(ctx, "Dir::Etc::sourcelist/f")
	if err != nil {
		return err
	}
	parts, err := hostSetting(ctx, "Dir::Etc::sourceparts/d")
	if err != nil {
		return err
	}
	files := []string{list}
	others, _ := os.ReadDir(parts) // A host needs only one of the two.
	for _, other := range others {
		files = append(files, filepath.Join(parts, other.Name()))
	}
	count := 0
	for _, file := range files {
		format := filepath.Ext(file)
		if format != ".list" && format != ".sources" {
			continue
		}
		saved, err := os.ReadFile(file)
		if err != nil {
			continue // It is missing, or private to root.
		}
		text, err := textfile.Decode(saved)
		if err != nil {
			return fmt.Errorf("read %s: %w", file, err)
		}
		for _, entry := range splitEntries(string(text), format == ".sources") {
			count++
			if err := os.WriteFile(a.path("sources", fmt.Sprintf("%04d%s", count, format)), []byte(entry), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitEntries returns the lines of a sources file without comments, or its stanzas.
func splitEntries(text string, stanzas bool) (entries []string) {
	var entry strings.Builder
	for line := range strings.Lines(text + "\n\n") {
		bare := strings.TrimSpace(line)
		if strings.HasPrefix(bare, "#") {
			continue
		}
		if bare != "" {
			entry.WriteString(strings.TrimRight(line, "\r\n") + "\n")
		}
		if entry.Len() > 0 && (bare == "" || !stanzas) {
			entries = append(entries, entry.String())
			entry.Reset()
		}
	}
	return entries
}

// sourcesWhere returns the entries that have an index of packages whose field passes the test.
func (a *Apt) sourcesWhere(ctx context.Context, field string, wanted func(string) bool, options ...string) (map[string]bool, error) {
	args := append([]string{"indextargets", "--format", "$(SOURCESENTRY)\t$(" + field + ")", "Created-By: Packages"}, options...)
	out, err := output(ctx, a.env(), "apt-get", args...)
	files := map[string]bool{}
	for line := range strings.Lines(out) {
		if place, value, _ := strings.Cut(strings.TrimSpace(line), "\t"); wanted(value) {
			file, _, _ := strings.Cut(filepath.Base(place), ":")
			files[file] = true
		}
	}
	return files, err
}

func (a *Apt) keepSources(kept map[string]bool) error {
	entries, err := os.ReadDir(a.path("sources"))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !kept[entry.Name()] {
			if err := os.Remove(a.path("sources", entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// update fetches the lists of packages, and keeps only the distribution's own sources. A third party's may be out of
// reach, or replace a package with one that conflicts with the rest.
func (a *Apt) update(ctx context.Context, log func(string)) error {
	candidates, err := a.sourcesWhere(ctx, "RELEASE", a.release.hasSuite, "--no-release-info")
	if err != nil {
		return err
	}
	if len(candidates) == 0 {
		return fmt.Errorf("the host's apt sources have no entry for %s: add one under /etc/apt", a.release)
	}
	if err := a.keepSources(candidates); err != nil {
		return err
	}
	failure := run(ctx, command{args: []string{"apt-get", "update", "--error-on=any"}, env: a.env(), log: log})
	own, err := a.sourcesWhere(ctx, "ORIGIN", func(origin string) bool { return origin == a.release.Origin })
	switch {
	case err != nil:
		return err
	case len(own) > 0:
		return a.keepSources(own)
	case failure == nil:
		return nil // A mirror that signs packages anew has an origin of its own.
	}
	return fmt.Errorf("cannot fetch the packages of %s; check that \"apt-get update\" works on this host: %w", a.release, failure)
}
