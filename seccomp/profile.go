// Package seccomp decides which system calls a sandbox may make, and says which it was denied.
//
// [Load] finds a [Profile], [Profile.Compile] turns it into the [Filter] that a process loads, and [Filter.Watch]
// answers and counts that process's denials.
package seccomp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/docker/go-units"

	"github.com/hutch/hutch/internal/profilename"
	"github.com/hutch/hutch/internal/suggest"
	"github.com/hutch/hutch/seccomp/internal/builtin"
	"github.com/hutch/hutch/seccomp/internal/oci"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

const (
	defaultName = profilename.Default
	strictName  = profilename.Strict

	maxSizeVariable = "HUTCH_MAX_PROFILE_SIZE"
	defaultMaxSize  = "1m"
)

// Profile says what becomes of each system call. It never changes, and is safe for concurrent use.
type Profile struct {
	name    string
	table   rule.Table
	filters sync.Map // by Options
}

// builtins keeps each built-in profile, and with it its filters, for the life of the process.
var builtins sync.Map

// Builtins returns the names of the profiles that need no file.
func Builtins() []string { return profilename.Builtins() }

// Load returns a built-in profile, or the one in a file of the OCI or Docker format; "" is "default". The language, by
// its canonical name or "", selects what "strict" adds for that language's runtime.
func Load(nameOrPath, language string) (*Profile, error) {
	if profile := findBuiltin(nameOrPath, language); profile != nil {
		return profile, nil
	}
	saved, err := readProfile(nameOrPath)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(nameOrPath, "/.") {
		return nil, fmt.Errorf("seccomp profile %.64q is neither built in nor a file: did you mean %q?",
			nameOrPath, suggest.Nearest(nameOrPath, Builtins()))
	}
	if err != nil {
		return nil, fmt.Errorf("seccomp profile %q: %w", nameOrPath, err)
	}
	return parse(nameOrPath, saved, language)
}

func parse(name string, saved []byte, language string) (*Profile, error) {
	table, err := oci.Parse(saved, func(base string) (rule.Table, error) {
		if profile := findBuiltin(base, language); profile != nil {
			return profile.table, nil
		}
		return rule.Table{}, fmt.Errorf("it extends %.64q, but only these can be extended: %s", base, strings.Join(Builtins(), ", "))
	})
	if err != nil {
		return nil, fmt.Errorf("seccomp profile %q: %w", name, err)
	}
	return &Profile{name: name, table: table}, nil
}

func findBuiltin(name, language string) *Profile {
	var build func() rule.Table
	switch name = strings.ToLower(name); name {
	case defaultName, "":
		name, language, build = defaultName, "", builtin.Default
	case profilename.Debug:
		language, build = "", builtin.Debug
	case strictName:
		build = func() rule.Table { return builtin.Strict(language) }
	default:
		return nil
	}
	if !builtin.Additions(language) {
		language = ""
	}
	key := [2]string{name, language}
	profile, ok := builtins.Load(key)
	if !ok {
		profile, _ = builtins.LoadOrStore(key, &Profile{name: name, table: build()})
	}
	return profile.(*Profile)
}

func readProfile(path string) ([]byte, error) {
	setting := cmp.Or(os.Getenv(maxSizeVariable), defaultMaxSize)
	limit, err := units.RAMInBytes(setting)
	if err != nil {
		return nil, fmt.Errorf("$%s is %q, not a size such as %q", maxSizeVariable, setting, defaultMaxSize)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err) // The caller names the path.
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, fmt.Errorf("it is larger than %s: raise $%s", setting, maxSizeVariable)
	}
	return os.ReadFile(path)
}

// Name is a built-in profile's name, or the path of its file.
func (p *Profile) Name() string { return p.name }

// MayAllow reports whether a call runs, with some arguments at least.
func (p *Profile) MayAllow(call string) bool { return p.table.MayAllow(call) }

// MarshalJSON returns the profile as a file that [Load] reads.
func (p *Profile) MarshalJSON() ([]byte, error) { return oci.Marshal(p.table) }
