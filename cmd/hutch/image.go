package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/images"
)

func init() { register(newImageCommand) }

func newImageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "image", Aliases: []string{"images"}, Short: "Build, fetch, list and remove the images that jobs run in"}
	cmd.AddCommand(
		newImageBuildCommand(), newImageImportCommand(), newImagePullCommand(), newImageExportCommand(),
		newImageListCommand(), newImageRemoveCommand(), newImagePruneCommand(),
	)
	return cmd
}

// imageFlags are common to the image commands.
type imageFlags struct{ json, quiet bool }

// withStore makes the RunE of a command that uses the image store, and shows its progress.
func (f *imageFlags) withStore(use func(*cobra.Command, []string, *images.Store) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		store, err := openImages()
		if err != nil {
			return err
		}
		progress := newProgressLine(f.quiet)
		defer progress.clear()
		store.Progress = progress.show
		return use(cmd, args, store)
	}
}

func (f *imageFlags) addJSON(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

func (f *imageFlags) addQuiet(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
}

// print ends the progress line, and prints the outcome for programs or for people.
func (f *imageFlags) print(store *images.Store, value any, format string, args ...any) error {
	store.Progress(images.Progress{})
	if f.json {
		return printJSON(value)
	}
	_, err := fmt.Println(printable(fmt.Sprintf(format, args...)))
	return err
}

func newImageListCommand() *cobra.Command {
	var flags imageFlags
	cmd := &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List the installed images", Args: cobra.NoArgs,
		RunE: flags.withStore(func(_ *cobra.Command, _ []string, store *images.Store) error {
			list, err := store.List()
			if err != nil {
				return err
			}
			if flags.json {
				return printJSON(list)
			}
			rows := [][]string{{"NAME", "DIGEST", "SIZE", "LAYERS", "CREATED", "SOURCE"}}
			for _, image := range list {
				rows = append(rows, []string{
					image.Name, shortDigest(image.Digest), formatSize(image.Size), strconv.Itoa(image.Layers),
					image.Created.Local().Format(time.DateTime), image.Source,
				})
			}
			return printTable(rows)
		}),
	}
	flags.addJSON(cmd)
	return cmd
}

func shortDigest(digest string) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(digest, "sha256:"))
}

func newImageRemoveCommand() *cobra.Command {
	var flags imageFlags
	return &cobra.Command{
		Use: "rm NAME...", Aliases: []string{"remove"}, Short: "Remove images", Args: cobra.MinimumNArgs(1),
		Long: `Remove images' names. Jobs and sessions that use them go on.
"hutch image prune" then frees the layers that nothing needs.`,
		ValidArgsFunction: completeImages,
		RunE: flags.withStore(func(_ *cobra.Command, names []string, store *images.Store) (err error) {
			for _, name := range names {
				err = errors.Join(err, store.Remove(name))
			}
			return err
		}),
	}
}

func newImagePruneCommand() *cobra.Command {
	var flags imageFlags
	cmd := &cobra.Command{
		Use: "prune", Short: "Free the layers that no image, job or session needs", Args: cobra.NoArgs,
		RunE: flags.withStore(func(_ *cobra.Command, _ []string, store *images.Store) error {
			freed, err := store.Prune()
			if err != nil {
				return err
			}
			return flags.print(store, freed, "freed %s (layers: %d)", formatSize(freed.Bytes), freed.Layers)
		}),
	}
	flags.addJSON(cmd)
	return cmd
}

// completeImages offers the installed images to a shell.
func completeImages(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	err := new(imageFlags).withStore(func(_ *cobra.Command, _ []string, store *images.Store) error {
		list, err := store.List()
		for _, image := range list {
			names = append(names, image.Name)
		}
		return err
	})(cmd, args)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
