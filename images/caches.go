package images

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/images/internal/recipe"
	"github.com/hutch/hutch/internal/host"
)

// DefaultPath is the PATH of an image that sets none.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// goCache has each job add to its own copy. A date in the future keeps Go from touching or trimming the entries.
const goCache = `mkdir -p "$TEST_TELEMETRY_DIR" && echo off >"$TEST_TELEMETRY_DIR/mode"
go build std
rm -f "$GOCACHE/trim.txt"
find "$GOCACHE" -type d -exec chmod 777 {} +
find "$GOCACHE" -type f -exec chmod 644 {} + -exec touch -t 210001010000 {} +`

// AddCaches compiles the standard library of an image's Python and Go, where the image lacks that, so that not every
// job has to. It returns the digest that the name then has.
func (b *Builder) AddCaches(ctx context.Context, name string) (digest string, err error) {
	image, err := b.store.Acquire(name)
	if err != nil {
		return "", err
	}
	defer image.Close()
	view, err := layer.OpenView(image.Layers, host.LayerIDBase())
	if err != nil {
		return image.Digest, err
	}
	defer view.Close()
	r := cacheRecipe(view, image.Env)
	if len(r.Run) == 0 {
		return image.Digest, nil
	}
	about, err := b.store.readLabel(name)
	if err == nil {
		digest, err = b.apply(ctx, name, r, image, about)
	}
	return cmp.Or(digest, image.Digest), err
}

// cacheRecipe takes a file that cannot be read for one that is not there.
func cacheRecipe(view *layer.View, variables []string) *recipe.Recipe {
	env := map[string]string{"PATH": DefaultPath}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	// prefixOf returns the folder above the "bin" that really holds a program, or "".
	prefixOf := func(program string) string {
		for dir := range strings.SplitSeq(env["PATH"], ":") {
			if found, _ := view.Find(dir + "/" + program); found != nil {
				return path.Join("/", found.Path, "../..")
			}
		}
		return ""
	}
	has := func(pattern string) bool {
		matches, _ := view.Glob(pattern)
		return len(matches) > 0
	}
	// A disk of up to half the memory needs no loop device.
	r := &recipe.Recipe{Limits: json.RawMessage(`{"memory": "3g", "disk": "1500m"}`)}
	if prefixOf("sh") == "" {
		return r
	}
	if library := prefixOf("python3") + "/lib/python3*"; has(library+"/argparse.py") && !has(library+"/__pycache__/argparse.*.pyc") {
		r.Run = append(r.Run, `python3 -c 'import compileall, os, re; compileall.compile_dir(os.path.dirname(os.__file__), quiet=2, rx=re.compile("/(idle_)?tests?/"))'`)
	}
	if root := prefixOf("go"); root != "" && env["GOCACHE"] == "" && (has(root+"/src/fmt") || has(root+"/go/src/fmt")) {
		r.Env, r.Run = map[string]string{"GOCACHE": "/var/cache/go-build", "TEST_TELEMETRY_DIR": "/var/cache/go-telemetry"}, append(r.Run, goCache)
	}
	return r
}
