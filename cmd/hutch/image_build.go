package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/runtime/sandbox"
)

func newImageBuildCommand() *cobra.Command {
	var (
		flags   imageFlags
		docker  dockerfileFlags
		file    string
		force   bool
		options sandbox.Options
	)
	cmd := &cobra.Command{
		Use:   "build NAME... | NAME --file FILE",
		Short: "Build stock images, or one from a Dockerfile or a recipe",
		Long: `Build images from Debian's signed packages, on any host. $HUTCH_DEBIAN_MIRROR names a mirror to take them from.
An image whose recipe is unchanged is left as it is.

The stock images are base, python, python-data, javascript, typescript, java, go, r, c, rust and polyglot.

With --file, build a Dockerfile or a recipe in JSON. Its commands run in a sandbox.`,
		Example: `  hutch image build python java
  hutch image build reports --file reports.json
  hutch image build app --file Dockerfile --allow-host pypi.org --allow-host files.pythonhosted.org`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeStockImages,
	}
	cmd.RunE = flags.withStore(func(cmd *cobra.Command, names []string, store *images.Store) (err error) {
		if file != "" && len(names) > 1 {
			return usageError("--file builds one image, not %s", strings.Join(names, " and "))
		}
		isDockerfile := file != "" && !isRecipe(file)
		if err := docker.check(cmd, isDockerfile); err != nil {
			return err
		}
		builder := newBuilder(store, options)
		defer func() { err = errors.Join(err, builder.Close()) }()
		builder.Force = force
		for _, name := range names {
			var built images.Built
			switch {
			case file == "":
				built, err = builder.Stock(cmd.Context(), name)
			case isDockerfile:
				built, err = docker.build(cmd.Context(), store, builder, name, file)
			default:
				built, err = builder.File(cmd.Context(), name, file)
			}
			if err != nil {
				return err
			}
			outcome := "is up to date"
			if built.Changed {
				outcome = "is built"
			}
			if err := flags.print(store, built, "%s %s (%s)", built.Name, outcome, shortDigest(built.Digest)); err != nil {
				return err
			}
		}
		return nil
	})
	cmd.Flags().StringVarP(&file, "file", "f", "", "build the Dockerfile or recipe in this `file`")
	docker.add(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "build again though the recipe is unchanged, which updates packages")
	cmd.Flags().StringSliceVar(&options.AllowMissing, "allow-missing", nil, "run a recipe's commands though the host cannot enforce this `limit`")
	cli.AddNetworkFlags(cmd, &options)
	flags.addJSON(cmd)
	flags.addQuiet(cmd)
	return cmd
}

func newBuilder(store *images.Store, options sandbox.Options) *images.Builder {
	builder := store.NewBuilder()
	builder.Sandbox = func(ctx context.Context, step images.Step) (string, error) { return runRecipeStep(ctx, step, options) }
	return builder
}

// addCaches only warns of a failure, since the image works without them.
func addCaches(ctx context.Context, store *images.Store, builder *images.Builder, name, digest string, installing error) (string, error) {
	if installing != nil {
		return "", installing
	}
	cached, err := builder.AddCaches(ctx, name)
	if err != nil && ctx.Err() == nil {
		store.Report(images.Progress{Warning: "the standard library was not compiled, so jobs will start more slowly: " + err.Error()})
	}
	return cmp.Or(cached, digest), context.Cause(ctx)
}

func completeStockImages(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, image := range images.Stock() {
		names = append(names, fmt.Sprintf("%s\t%s", image.Name, image.Description))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
