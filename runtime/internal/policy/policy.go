// Package policy holds Jobs to what the operator allows: ceilings for limits, and lists of what a Job may name.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/internal/profilename"
	"github.com/hutch/hutch/internal/strictjson"
	"github.com/hutch/hutch/runtime/job"
)

// Variable names the policy file when no flag does.
const Variable = "HUTCH_POLICY"

const (
	formatVersion = 1
	// largestFile stops a read of something like /dev/zero; a real policy is a thousandth of it.
	largestFile = 16 << 20
)

// Policy is an operator's policy file. A nil Policy, a zero ceiling and a nil list each allow anything.
type Policy struct {
	Version int `json:"version"`

	Limits  job.Limits   `json:"limits"`
	Collect collectCaps  `json:"collect"`
	TTL     job.Duration `json:"ttl"`
	Cases   int          `json:"cases"`

	Images     []string `json:"images"`
	Seccomp    []string `json:"seccomp"`
	Users      []string `json:"users"`
	Hosts      []string `json:"hosts"`
	Workspaces []string `json:"workspaces"`
	// Sudo is nil to allow it wherever root is allowed.
	Sudo *bool `json:"sudo"`
	// Forward is nil to let the host connect to a session's ports.
	Forward *bool `json:"forward"`
	// Paths may be read. WritablePaths may also be mounted writable; when only Paths is given, none may.
	Paths         []string `json:"paths"`
	WritablePaths []string `json:"writable_paths"`
}

type collectCaps struct {
	MaxFileSize  job.Size `json:"max_file_size"`
	MaxTotalSize job.Size `json:"max_total_size"`
	MaxFiles     int      `json:"max_files"`
	MaxInline    job.Size `json:"max_inline"`
}

// Load reads the policy at path, or else the one that $HUTCH_POLICY names. With neither it returns nil.
func Load(path string) (*Policy, error) {
	if path = cmp.Or(path, os.Getenv(Variable)); path == "" {
		return nil, nil
	}
	p, err := read(path)
	if err != nil {
		return nil, &job.Error{Status: job.SandboxError, Reason: "bad_policy", Message: fmt.Sprintf("policy %s: %v", path, err)}
	}
	return p, nil
}

func read(path string) (*Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: check --policy and $%s", err, Variable)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largestFile))
	if err != nil {
		return nil, err
	}
	return decode(data)
}

func decode(data []byte) (*Policy, error) {
	// A written 0 must not pass for a missing ceiling, which allows anything.
	const unset = math.MinInt32
	p := Policy{Limits: job.Limits{CPUs: unset, Pids: unset}, Collect: collectCaps{MaxFiles: unset}, Cases: unset}
	problem := strictjson.Decode(data, &p)
	// A newer format is the likelier cause of a field that is not known.
	if p.Version > formatVersion {
		return nil, fmt.Errorf("it has format version %d, and this hutch reads %d: upgrade hutch", p.Version, formatVersion)
	}
	if problem != nil {
		return nil, errors.New(problem.Message)
	}
	err := cmp.Or(
		settle("limits.cpus", &p.Limits.CPUs, unset), settle("limits.pids", &p.Limits.Pids, unset),
		settle("collect.max_files", &p.Collect.MaxFiles, unset), settle("cases", &p.Cases, unset),
	)
	return &p, cmp.Or(err, p.validate())
}

func settle[T int | float64](field string, ceiling *T, unset T) error {
	switch *ceiling {
	case 0:
		return fmt.Errorf("%s: it must be more than 0; leave it out for no ceiling", field)
	case unset:
		*ceiling = 0
	}
	return nil
}

func (p *Policy) validate() error {
	probe := job.Job{Limits: p.Limits, Collect: job.Collect{MaxFiles: p.Collect.MaxFiles}}
	for _, probe.User = range append([]string{""}, p.Users...) {
		if err := probe.Validate(); err != nil {
			return err
		}
	}
	paths := slices.Concat(p.Paths, p.WritablePaths)
	for _, profile := range p.Seccomp {
		if profilename.IsFile(profile) {
			paths = append(paths, profile)
		}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("%q is not an absolute path, so what it allows would depend on where hutch is started", path)
		}
	}
	return nil
}

func refuse(format string, args ...any) error { return job.Invalid("policy", format, args...) }

func notAllowed(what, name string, allowed []string) error {
	return refuse("the operator's policy does not allow the %s %.200q: it allows %s", what, name, cmp.Or(strings.Join(allowed, ", "), "none"))
}
