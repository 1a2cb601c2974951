package seccomp

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/hutch/hutch/seccomp/internal/builtin"
	"github.com/hutch/hutch/seccomp/internal/program"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// Options fit a profile to one use.
type Options struct {
	// CacheDir keeps compiled programs between processes. With "" nothing is kept.
	CacheDir string
	// ForbidSetID denies every call that would set a setuid or setgid bit, for a job that can write to the host's files.
	ForbidSetID bool
	// NoPreallocation declines the calls that take any amount of disk at once, for a job whose disk has no quota.
	NoPreallocation bool
	// Learn sends allowed calls to the [Watcher] too, which records them and lets them go on.
	Learn bool
	// Template is for a warm interpreter that has no listener. Its children may enter a sandbox, and load their own
	// filter there. What the profile denies fails with ENOSYS, unless that later filter reports it.
	Template bool
}

// Filter is a compiled profile. It is shared, and must not be changed.
type Filter struct {
	// Name is the profile's, and SHA256 the hash of Program in hex.
	Name, SHA256 string
	// Program is an array of sock_filter. Its denials are user notifications.
	Program []byte

	table    rule.Table // The profile with hutch's guards.
	learning *Profile
}

// Compile returns the profile's filter for this architecture.
func (p *Profile) Compile(options Options) (*Filter, error) {
	if filter, ok := p.filters.Load(options); ok {
		return filter.(*Filter), nil
	}
	filter := &Filter{Name: p.name, table: p.guarded(options)}
	source := program.Source{Table: filter.table, Unwatched: options.Template}
	if options.Learn {
		filter.learning, source.Table = p, notifyingAll(filter.table)
	}
	var err error
	if filter.Program, err = program.Cached(options.CacheDir, source); err != nil {
		return nil, fmt.Errorf("seccomp profile %q: %w", p.name, err)
	}
	sum := sha256.Sum256(filter.Program)
	filter.SHA256 = hex.EncodeToString(sum[:])
	p.filters.Store(options, filter)
	return filter, nil
}

func (p *Profile) guarded(options Options) rule.Table {
	first := builtin.Guards()
	if options.Template {
		first = builtin.TemplateAdditions()
	}
	if options.ForbidSetID {
		first = builtin.SetIDGuard().Over(first)
	}
	if options.NoPreallocation {
		first = builtin.PreallocationGuard().Over(first)
	}
	return first.Over(builtin.WithFallbacks(p.table))
}
