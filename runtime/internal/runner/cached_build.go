package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/buildcache"
)

// mostHashed is the size of inputs from which hashing them could take longer than the compiler does.
const mostHashed = 64 << 20

// BuildCached is Build, but takes what the compiler would write and print from the cache if it can. It is for a fresh
// sandbox in which nothing has run, and which has no mounts and no network: the compiler then sees only the image and
// the upper dir, and those make the key. What is kept is read before the program starts, so no program can alter it.
func (r *Runner) BuildCached(ctx context.Context, a *admission.Admitted, cache *buildcache.Cache) (p Program, ending Ending, err error) {
	if p, err = r.write(a, buildDir); err != nil || len(p.plan.Compile) == 0 {
		return p, ending, err
	}
	upper, err := os.OpenRoot(dirfd.Path(r.Sandbox.Root.Upper.Fd()))
	if err != nil {
		return p, ending, err
	}
	defer upper.Close()
	var key buildcache.Key
	before, size, unfit := buildcache.Survey(upper.FS())
	if unfit == nil && size <= mostHashed {
		settings := fmt.Sprintf("%q %q %q %v %v", p.plan.Compile, p.plan.Env, a.Env, a.CompileLimits, []any{a.Limits.SetupTimeout, a.Limits.Disk, a.Limits.Output, a.MergeStderr, a.Sudo})
		key, unfit = buildcache.KeyOf([]string{r.Sandbox.Base.Image.Digest, a.User, a.Workdir, settings}, upper.FS())
	}
	if unfit != nil || size > mostHashed {
		cache = nil
	}
	kept, cancelled := cache.Get(ctx, key, func(room int64) []buildcache.File {
		if ending, err = r.compile(ctx, a, p, nil); err != nil || room == 0 {
			return nil
		}
		return keepable(ending, upper.FS(), before, room)
	})
	if err = cmp.Or(err, cancelled); err == nil && kept != nil {
		ending, err = r.restore(a, kept)
	}
	return p.after(ending, kept != nil), ending.aside(err), err
}

// keepable returns the compiler's Ending as a first file, and then its products. It returns nil for a build that could
// end otherwise next time, or that wrote where its products are not looked for.
func keepable(ending Ending, upper fs.FS, before buildcache.Key, room int64) []buildcache.File {
	told, err := json.Marshal(ending)
	if room -= int64(len(told)); err != nil || room < 0 {
		return nil
	}
	if !ending.OK() {
		if !ending.PlainExit() {
			return nil
		}
		return []buildcache.File{{Content: told}}
	}
	if after, _, err := buildcache.Survey(upper); err != nil || after != before {
		return nil
	}
	products, _ := fs.Sub(upper, buildDir[1:]) // Only a malformed name can fail.
	files := buildcache.Read(products, room)
	if files == nil {
		return nil
	}
	return append([]buildcache.File{{Content: told}}, files...)
}

func (r *Runner) restore(a *admission.Admitted, kept []buildcache.File) (ending Ending, err error) {
	account, err := accountOf(r.Sandbox, a)
	for _, file := range kept[1:] {
		err = cmp.Or(err, r.Sandbox.Writer(account).WriteFile(path.Join(buildDir, file.Path), file.Content, file.Mode))
	}
	err = cmp.Or(err, json.Unmarshal(kept[0].Content, &ending))
	return ending, err
}
