// Package toolchains tells which languages the server can run, and in which versions.
package toolchains

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grants"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// Unknown is the version of a language that cannot be asked for one.
const Unknown = "0.0.0"

var (
	versionCommands = map[string]string{
		"python": "python3 --version", "javascript": "node --version", "typescript": "esbuild --version", "java": "javac -version",
		"go": "go version", "bash": "bash --version", "r": "Rscript --version", "c": "gcc -dumpfullversion", "cpp": "g++ -dumpfullversion",
		"rust": "rustc --version",
	}
	versionPattern = regexp.MustCompile(`(\d+)(\.\d+)?(\.\d+)?`)
)

// Catalog is safe for concurrent use.
type Catalog struct {
	grants *grants.Grants
	// asking lets one sandbox run at a time, since these take no place in the queue.
	asking sync.Mutex
	// versions is by language and image.
	versions sync.Map
}

// New asks nothing yet.
func New(granted *grants.Grants) *Catalog { return &Catalog{grants: granted} }

// Table has the built-in languages and the operator's.
func (c *Catalog) Table() (*languages.Table, error) { return languages.Load(c.grants.Options.Home) }

// Version asks the language's own tools, once. It always has three numbers.
func (c *Catalog) Version(ctx context.Context, language *languages.Language) (string, error) {
	key := [2]string{language.Name, language.Image}
	if version, known := c.versions.Load(key); known {
		return version.(string), nil
	}
	c.asking.Lock()
	defer c.asking.Unlock()
	if version, known := c.versions.Load(key); known {
		return version.(string), nil
	}
	command := strings.Fields(cmp.Or(versionCommands[language.Name], "true"))
	question, err := c.grants.Job(job.Job{Image: language.Image, Command: command, Collect: job.Collect{Paths: []string{}}})
	if err != nil {
		return "", err
	}
	answer, err := sandbox.Run(ctx, question, c.grants.Options)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return "", err
	}
	version := Unknown
	if found := versionPattern.FindStringSubmatch(answer.Stdout + answer.Stderr); found != nil && answer.Success {
		version = found[1] + cmp.Or(found[2], ".0") + cmp.Or(found[3], ".0")
	}
	if answer.Status == job.OK || answer.Status == job.Failed { // A timeout on a busy host says nothing of the next try.
		c.versions.Store(key, version)
	}
	return version, nil
}

// Installed returns the versions, by name, of the languages whose image is there and allowed.
func (c *Catalog) Installed(ctx context.Context, table *languages.Table) (map[string]string, error) {
	versions := map[string]string{}
	for _, language := range table.All() {
		version, err := c.Version(ctx, language)
		if joberror.IsInvalid(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		versions[language.Name] = version
	}
	return versions, nil
}
