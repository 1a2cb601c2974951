package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/runtime/sandbox"
)

func newImageBuildCommand() *cobra.Command {
	var (
		flags   imageFlags
		file    string
		force   bool
		options sandbox.Options
	)
	cmd := &cobra.Command{
		Use:   "build NAME... | NAME --file RECIPE",
		Short: "Build stock images, or one from a recipe file",
		Long: `Build images from the host's own apt sources. An image whose recipe is unchanged is left as it is.

The stock images are base, python, python-data, javascript, java, go, r, c and polyglot.`,
		Example: `  hutch image build python java
  hutch image build reports --file reports.json`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeStockImages,
	}
	cmd.RunE = flags.withStore(func(cmd *cobra.Command, names []string, store *images.Store) (err error) {
		if file != "" && len(names) > 1 {
			return usageError("--file builds one image, not %s", strings.Join(names, " and "))
		}
		builder := store.NewBuilder()
		defer func() { err = errors.Join(err, builder.Close()) }()
		builder.Force = force
		builder.Sandbox = func(ctx context.Context, step images.Step) error { return runRecipeStep(ctx, step, options) }
		for _, name := range names {
			var built images.Built
			if file == "" {
				built, err = builder.Stock(cmd.Context(), name)
			} else {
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
	cmd.Flags().StringVarP(&file, "file", "f", "", "build the recipe in this `file`")
	cmd.Flags().BoolVar(&force, "force", false, "build again though the recipe is unchanged, which updates packages")
	cmd.Flags().StringArrayVar(&options.AllowMissing, "allow-missing", nil, "run a recipe's commands though the host cannot enforce this `limit`")
	flags.addJSON(cmd)
	flags.addQuiet(cmd)
	return cmd
}

func completeStockImages(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, image := range images.Stock() {
		names = append(names, fmt.Sprintf("%s\t%s", image.Name, image.Description))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
