package images

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/internal/debian"
	"github.com/hutch/hutch/images/internal/recipe"
	"github.com/hutch/hutch/internal/host"
)

const stockSource = "stock recipe"

// stock returns the image of an embedded recipe, and whether it had to build it.
func (b *Builder) stock(ctx context.Context, name string, asParent bool) (image *Image, changed bool, err error) {
	r := recipe.Stock(name)
	if slices.Contains(r.From, goImage) { // This is quick, and building the other parents is not.
		if _, err := findGo(ctx); err != nil {
			return nil, false, fmt.Errorf("%q holds %w", name, err)
		}
	}
	var parents []*Image
	for _, parentName := range r.From {
		parent, _, err := b.stock(ctx, parentName, true)
		if err != nil {
			return nil, false, err
		}
		defer parent.Close()
		parents = append(parents, parent)
	}
	inputs, err := stockInputs(ctx, name, r, parents)
	if err != nil {
		return nil, false, err
	}
	lock, err := b.lockName(ctx, name)
	if err != nil {
		return nil, false, err
	}
	defer release(lock)
	if asParent || !b.Force {
		if image := b.current(name, inputs); image != nil {
			return image, false, nil
		}
	}
	if err := host.CheckLayerStorage(b.store.dir); err != nil {
		return nil, false, err
	}
	// Stock recipes run on the host, so they stand only on each other. A user's image of a parent's name stays as it is.
	published := name
	if taken, err := b.store.readLabel(name); asParent && err == nil && taken.Source != stockSource {
		if published, image = "", b.store.Cached(inputs); image != nil {
			return image, false, nil
		}
	}
	image, err = b.store.make(ctx, published, &label{Source: stockSource, Recipe: inputs}, func(d *draft) error {
		if len(parents) == 0 {
			return b.bootstrap(ctx, d, name, r)
		}
		return b.extend(ctx, d, name, r, parents)
	})
	if err != nil {
		return nil, false, fmt.Errorf("build image %q: %w", name, err)
	}
	if published == "" {
		_ = b.store.Remember(inputs, image) // Or it is built again.
	}
	return image, true, nil
}

// stockInputs returns a digest of all that decides an image's content, but for the versions of its packages.
func stockInputs(ctx context.Context, name string, r *recipe.Recipe, parents []*Image) (string, error) {
	inputs := []any{debian.Stock(), r.Packages, r.Env, r.Run}
	for _, parent := range parents {
		inputs = append(inputs, parent.Digest)
	}
	if name == goImage {
		toolchain, err := findGo(ctx)
		if err != nil {
			return "", fmt.Errorf(`%q holds %w, or run "hutch image pull go"`, name, err)
		}
		inputs = append(inputs, toolchain.version)
	}
	return digestOf(inputs), nil
}

func (b *Builder) bootstrap(ctx context.Context, d *draft, name string, r *recipe.Recipe) error {
	apt, err := b.aptOf(ctx, name, debian.Stock())
	if err != nil {
		return err
	}
	root, err := apt.Bootstrap(ctx, d.dir, r.Packages, strings.Join(r.Run, "\n"), b.stage(name, "installing a minimal system"))
	if err != nil {
		return err
	}
	b.stage(name, "storing")
	return d.addEntries(ctx, folder(ctx, root))
}

// extend adds one layer to its parents. Several parents are stacked as they are, so their packages are not installed again.
func (b *Builder) extend(ctx context.Context, d *draft, name string, r *recipe.Recipe, parents []*Image) error {
	for _, parent := range parents {
		if err := d.inherit(parent); err != nil {
			return err
		}
	}
	d.manifest.setEnv(r.Variables())
	upper := filepath.Join(d.dir, "upper")
	err := os.Mkdir(upper, 0o755)
	switch {
	case err != nil:
	case len(parents) > 1:
		err = debian.MergeRecords(d.roots(), upper)
	case name == goImage:
		b.stage(name, "copying the host's toolchain")
		err = copyGo(ctx, upper)
	}
	if err != nil {
		return err
	}
	if err := b.download(ctx, name, r.Packages, append([]string{upper}, d.roots()...), filepath.Join(d.dir, "packages")); err != nil {
		return err
	}
	step := debian.Chroot{Dir: d.dir, Lowers: d.roots(), Env: d.manifest.Env, Script: strings.Join(r.Run, "\n")}
	if err := step.Run(ctx, b.stage(name, "installing")); err != nil {
		return err
	}
	b.stage(name, "storing")
	return d.addEntries(ctx, folder(ctx, upper))
}
