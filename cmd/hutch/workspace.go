package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/terminal"
	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/rootfs/workspace"
	"github.com/hutch/hutch/runtime/job"
)

func init() { register(newWorkspaceCommand) }

func newWorkspaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "workspace",
		Short: "List, read and remove the files that jobs made",
		Long: `A workspace keeps the files that jobs changed, each under the SHA-256 of its content.
A Result names them by reference (workspace://ID#MIME), which later jobs take as inputs.`,
		Example: `  hutch workspace ls
  hutch workspace cat 'workspace://ID#image/png' > plot.png
  hutch workspace prune --older-than 7d`,
	}
	choice := &workspaceChoice{}
	cmd.PersistentFlags().StringVar(&choice.name, "workspace", "default", "the `NAME` of the workspace")
	cmd.AddCommand(choice.lsCommand(), choice.catCommand(), choice.rmCommand(), choice.pruneCommand(), choice.quotaCommand())
	return cmd
}

// workspaceChoice is the flags that say which workspaces a command is about.
type workspaceChoice struct {
	name string
	all  bool
}

func (c *workspaceChoice) open() ([]*workspace.Workspace, error) {
	home, err := host.Home("")
	if err != nil {
		return nil, err
	}
	workspace.Sweep(home)
	names := []string{c.name}
	if c.all {
		if names, err = workspace.Names(home); err != nil {
			return nil, err
		}
	}
	stores := make([]*workspace.Workspace, len(names))
	for i, name := range names {
		if stores[i], err = workspace.Open(home, name); err != nil {
			return nil, err
		}
	}
	return stores, nil
}

// withOne makes the body of a command that has no --all.
func (c *workspaceChoice) withOne(run func(*cobra.Command, *workspace.Workspace, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		stores, err := c.open()
		if err != nil {
			return err
		}
		return run(cmd, stores[0], args)
	}
}

func (c *workspaceChoice) catCommand() *cobra.Command {
	var quarantine bool
	cmd := &cobra.Command{
		Use:   "cat REFERENCE|ID",
		Short: "Write a stored file to stdout",
		Args:  cobra.ExactArgs(1),
		RunE: c.withOne(func(cmd *cobra.Command, store *workspace.Workspace, args []string) error {
			read := store.Read
			if quarantine {
				read = store.ReadQuarantined
			}
			file, err := read(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			_, err = io.Copy(terminal.Guard(os.Stdout), dirfd.Interruptible(cmd.Context(), file))
			return err
		}),
	}
	cmd.Flags().BoolVar(&quarantine, "quarantine", false, "take a file that was not scanned for viruses")
	return cmd
}

func (c *workspaceChoice) rmCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rm REFERENCE|ID...",
		Short: "Remove stored files, from the quarantine too",
		Args:  cobra.MinimumNArgs(1),
		RunE: c.withOne(func(_ *cobra.Command, store *workspace.Workspace, refs []string) (err error) {
			for _, ref := range refs {
				err = errors.Join(err, store.Remove(ref))
			}
			return err
		}),
	}
}

func (c *workspaceChoice) quotaCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "quota [SIZE]",
		Short: "Show how full a workspace is, or set how much it may hold",
		Args:  cobra.MaximumNArgs(1),
		RunE: c.withOne(func(_ *cobra.Command, store *workspace.Workspace, args []string) error {
			if len(args) == 1 {
				var quota job.Size
				if err := quota.UnmarshalText([]byte(args[0])); err != nil {
					return usageError("%v", err)
				}
				if err := store.SetQuota(int64(quota)); err != nil {
					return err
				}
			}
			used, err := store.Used()
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(map[string]any{"workspace": store.Name(), "used_bytes": used, "quota_bytes": store.Quota()})
			}
			return printTable([][]string{{"WORKSPACE", "USED", "QUOTA"}, {store.Name(), formatSize(used), formatSize(store.Quota())}})
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
