package runner

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/buildcache"
)

// BuildCached is Build, but takes what the compiler would write from the cache if it can. It is for a fresh sandbox
// in which nothing has run, and which has no mounts and no network: the compiler then sees only the image and the
// upper dir, and those make the key.
func (r *Runner) BuildCached(ctx context.Context, a *admission.Admitted, cache *buildcache.Cache) (p Program, ending Ending, err error) {
	if p, err = r.write(a, buildDir); err != nil || len(p.plan.Compile) == 0 {
		return p, ending, err
	}
	upper, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", r.Sandbox.Root.Upper.Fd()))
	if err != nil {
		return p, ending, err
	}
	defer upper.Close()
	settings := []string{r.Sandbox.Base.Image.Digest, a.User, a.Workdir, fmt.Sprintf("%q %q %q %v", p.plan.Compile, p.plan.Env, a.Env, a.CompileLimits)}
	key, err := buildcache.KeyOf(settings, upper.FS())
	if err != nil {
		return p, ending, err
	}
	kept, cancelled := cache.Get(ctx, key, func(room int64) []buildcache.File {
		if ending, err = r.compile(ctx, a, p, nil); err != nil || !ending.OK() {
			return nil
		}
		products, _ := fs.Sub(upper.FS(), buildDir[1:]) // Only a malformed name can fail.
		return buildcache.Read(products, room)
	})
	if err = cmp.Or(err, cancelled); err != nil {
		return p, ending, err
	}
	account, err := accountOf(r.Sandbox, a)
	for _, file := range kept {
		err = cmp.Or(err, r.Sandbox.Writer(account).WriteFile(path.Join(buildDir, file.Path), file.Content, file.Mode))
	}
	return p, ending, err
}
