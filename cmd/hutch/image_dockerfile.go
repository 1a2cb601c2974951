package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/dockerfile"
	"github.com/hutch/hutch/internal/textfile"
)

// dockerfileFlags are those of "image build" that only a Dockerfile takes.
type dockerfileFlags struct {
	options   dockerfile.Options
	arguments []string
}

func (f *dockerfileFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.options.Context, "context", "", "the `folder` that COPY reads (default the Dockerfile's)")
	flags.StringArrayVar(&f.arguments, "build-arg", nil, "set an ARG as `NAME[=VALUE]`; without a value, pass the host's variable")
	flags.StringVar(&f.options.Target, "target", "", "build this `stage` (default the last)")
	flags.StringSliceVar(&f.options.AllowHosts, "allow-host", nil, "let RUN reach `HOST[:PORT]`, *.DOMAIN, or * for any public address")
}

func (f *dockerfileFlags) check(cmd *cobra.Command, isDockerfile bool) (err error) {
	for _, name := range []string{"context", "build-arg", "target", "allow-host"} {
		if cmd.Flags().Changed(name) && !isDockerfile {
			return usageError("--%s is for a Dockerfile: name one with --file, or leave the flag out", name)
		}
	}
	f.options.Args, err = cli.ParseVariables("--build-arg", f.arguments)
	return err
}

func (f *dockerfileFlags) build(ctx context.Context, store *images.Store, builder *images.Builder, name, file string) (images.Built, error) {
	options := f.options
	options.File, options.NoCache, options.Sandbox, options.Report = file, builder.Force, builder.Sandbox, store.Report
	options.Pull = func(ctx context.Context, reference string) error {
		digest, err := store.Pull(ctx, reference, reference, false)
		_, err = addCaches(ctx, store, builder, reference, digest, err)
		if err != nil && slices.ContainsFunc(images.Stock(), func(stock images.StockImage) bool { return stock.Name == reference }) {
			err = fmt.Errorf("%w; for hutch's own image of that name, run \"hutch image build %s\"", err, reference)
		}
		return err
	}
	return dockerfile.Build(ctx, store, name, options)
}

// isRecipe goes by the name, or else by the first character. A pipe, which can be read only once, is a recipe.
func isRecipe(file string) bool {
	if info, err := os.Stat(file); strings.EqualFold(filepath.Ext(file), ".json") || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return true
	}
	opened, err := os.Open(file)
	if err != nil {
		return false // Reading it again reports that.
	}
	defer opened.Close()
	start, _ := io.ReadAll(io.LimitReader(textfile.NewReader(opened), 4096))
	return bytes.HasPrefix(bytes.TrimSpace(start), []byte("{"))
}
