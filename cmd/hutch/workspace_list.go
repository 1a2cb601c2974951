package main

import (
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/rootfs/workspace"
	"github.com/hutch/hutch/runtime/job"
)

// storedFile is a row of "workspace ls" and "workspace prune".
type storedFile struct {
	workspace.Entry
	Workspace string `json:"workspace"`
	// Ref is empty for a file in quarantine.
	Ref string `json:"workspace_ref,omitempty"`
}

// gather returns the entries that pick gives for each chosen workspace.
func (c *workspaceChoice) gather(pick func(*workspace.Workspace) ([]workspace.Entry, error)) ([]storedFile, error) {
	stores, err := c.open()
	if err != nil {
		return nil, err
	}
	files := []storedFile{}
	for _, store := range stores {
		entries, err := pick(store)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			file := storedFile{Entry: entry, Workspace: store.Name()}
			if !entry.Quarantined {
				file.Ref = entry.Ref()
			}
			files = append(files, file)
		}
	}
	return files, nil
}

func (c *workspaceChoice) addListFlags(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(&c.all, "all", false, "cover every workspace")
	cmd.Flags().BoolVar(asJSON, "json", false, "print the files as JSON")
}

func (c *workspaceChoice) lsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the stored files, the oldest first",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			files, err := c.gather((*workspace.Workspace).List)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(files)
			}
			rows := [][]string{{"ID", "WORKSPACE", "SIZE", "STORED", "TYPE", "NAME"}}
			for _, file := range files {
				if file.Quarantined {
					file.Workspace += " (quarantine)"
				}
				rows = append(rows, []string{file.ID, file.Workspace, formatSize(file.Size), file.Stored.Local().Format(time.DateTime), file.MIME, file.Name})
			}
			return printTable(rows)
		},
	}
	c.addListFlags(cmd, &asJSON)
	return cmd
}

func (c *workspaceChoice) pruneCommand() *cobra.Command {
	var (
		asJSON  bool
		age     job.Duration
		maxSize job.Size
	)
	cmd := &cobra.Command{
		Use:   "prune [--older-than DURATION] [--max-size SIZE]",
		Short: "Remove old files, or the oldest until the rest fit a size",
		Example: `  hutch workspace prune --older-than 7d --all
  hutch workspace prune --max-size 5g
  hutch workspace prune --older-than 0   # everything`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			byAge, bySize := cmd.Flags().Changed("older-than"), cmd.Flags().Changed("max-size")
			if !byAge && !bySize {
				return usageError("say what to remove: --older-than DURATION (such as 7d), --max-size SIZE (such as 5g), or both")
			}
			var before time.Time
			if byAge {
				before = time.Now().Add(-time.Duration(age))
			}
			if !bySize {
				maxSize = math.MaxInt64
			}
			removed, err := c.gather(func(store *workspace.Workspace) ([]workspace.Entry, error) {
				return store.Prune(before, int64(maxSize))
			})
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(removed)
			}
			var freed int64
			for _, file := range removed {
				freed += file.Size
			}
			_, err = fmt.Printf("removed %s (%s)\n", countFiles(len(removed)), formatSize(freed))
			return err
		},
	}
	cmd.Flags().Var(cli.DurationFlag(&age), "older-than", "remove what no job has stored for this long")
	cmd.Flags().Var(cli.SizeFlag(&maxSize), "max-size", "remove the oldest files until each workspace holds at most this")
	c.addListFlags(cmd, &asJSON)
	return cmd
}
