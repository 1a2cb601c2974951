package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/runtime/sandbox"
)

func newImageImportCommand() *cobra.Command {
	var (
		flags imageFlags
		ref   string
	)
	cmd := &cobra.Command{
		Use:   "import NAME FILE|-",
		Short: "Add an image from a file",
		Long: `Add an image from an OCI layout or archive, the output of "docker save", or a tarball of a root file system.
Archives and layers may be compressed with gzip, zstd or bzip2.`,
		Example: `  hutch image import tools tools.tar.gz
  docker save alpine | hutch image import alpine -`,
		Args: cobra.ExactArgs(2),
	}
	cmd.RunE = flags.withStore(func(cmd *cobra.Command, args []string, store *images.Store) (err error) {
		file := os.Stdin
		if args[1] != "-" {
			if file, err = os.Open(args[1]); err != nil {
				return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
			}
			defer file.Close()
		}
		if term.IsTerminal(int(file.Fd())) {
			return usageError("an image cannot be typed: give a file, or pipe one in")
		}
		digest, err := store.Import(cmd.Context(), args[0], file, ref)
		digest, err = addCaches(cmd.Context(), store, newBuilder(store, sandbox.Options{}), args[0], digest, err)
		return flags.printInstalled(store, args[0], digest, err)
	})
	cmd.Flags().StringVar(&ref, "ref", "", "take the image of this `name` from a file that holds several")
	flags.addJSON(cmd)
	flags.addQuiet(cmd)
	return cmd
}

func newImagePullCommand() *cobra.Command {
	var (
		flags     imageFlags
		plainHTTP bool
	)
	cmd := &cobra.Command{
		Use:   "pull [NAME] REFERENCE",
		Short: "Add an image from a registry",
		Long: `Add an image from a registry, with the credentials of "docker login" or "podman login".
The name of a language's image, given alone, stands for the official image that "hutch languages --json" shows.`,
		Example: `  hutch image pull python
  hutch image pull small alpine:3`,
		Args: cobra.RangeArgs(1, 2),
	}
	cmd.RunE = flags.withStore(func(cmd *cobra.Command, args []string, store *images.Store) (err error) {
		name, reference := strings.TrimPrefix(args[0], "docker://"), strings.TrimPrefix(args[len(args)-1], "docker://")
		if len(args) == 1 {
			if reference, err = officialReference(name); err != nil {
				return err
			}
		}
		digest, err := store.Pull(cmd.Context(), name, reference, plainHTTP)
		digest, err = addCaches(cmd.Context(), store, newBuilder(store, sandbox.Options{}), name, digest, err)
		return flags.printInstalled(store, name, digest, err)
	})
	cmd.Flags().BoolVar(&plainHTTP, "plain-http", false, "allow a registry without TLS")
	flags.addJSON(cmd)
	flags.addQuiet(cmd)
	return cmd
}

// officialReference returns what to pull for the name of a language's image. Any other name is a reference itself.
func officialReference(name string) (string, error) {
	table, err := loadLanguages()
	if err != nil {
		return "", err
	}
	official := table.Official(strings.ToLower(name))
	for _, stock := range images.Stock() {
		if official == "" && strings.EqualFold(stock.Name, name) {
			return "", fmt.Errorf(`%q has no official image: run "hutch image build %[1]s", or "hutch image pull %[1]s REFERENCE"`, stock.Name)
		}
	}
	return cmp.Or(official, name), nil
}

func (f *imageFlags) printInstalled(store *images.Store, name, digest string, err error) error {
	if err != nil {
		return err
	}
	name = strings.ToLower(name)
	return f.print(store, map[string]string{"name": name, "digest": digest}, "%s is installed (%s)", name, shortDigest(digest))
}

func newImageExportCommand() *cobra.Command {
	var flags imageFlags
	cmd := &cobra.Command{
		Use:     "export NAME FILE|-",
		Short:   "Write an image as an OCI archive",
		Example: `  hutch image export python - | ssh offline hutch image import python -`,
		Args:    cobra.ExactArgs(2),
	}
	cmd.RunE = flags.withStore(func(cmd *cobra.Command, args []string, store *images.Store) error {
		image, err := store.Acquire(args[0])
		if err != nil {
			return err
		}
		defer image.Close()
		return writeArchive(args[1], func(file *os.File) error { return store.Export(cmd.Context(), image, file) })
	})
	flags.addQuiet(cmd)
	return cmd
}

// writeArchive replaces a file only once its new content is whole. Stdout, pipes and devices are written as they are.
func writeArchive(path string, write func(*os.File) error) error {
	if path == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return usageError("an archive cannot be shown on a terminal: give a file, or a pipe")
		}
		return write(os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return durable.Write(path, 0o644, write)
}
