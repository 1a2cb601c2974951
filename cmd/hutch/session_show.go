package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/terminal"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/runtime/session"
)

func newSessionListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the sessions",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			infos, err := session.List(sandbox.Options{})
			if infos == nil {
				return err
			}
			if err != nil {
				notify("%v", err)
			}
			if asJSON {
				return printJSON(infos)
			}
			rows := [][]string{{"ID", "STATE", "IMAGE", "CREATED", "EXPIRES"}}
			for _, info := range infos {
				if info.Problem != "" {
					notify("%s", info.Problem)
					rows = append(rows, []string{info.ID, info.State, "-", "-", "-"})
					continue
				}
				rows = append(rows, []string{info.ID, info.State, info.Image, formatMoment(info.CreatedAt), formatEnd(info.ExpiresAt)})
			}
			return printTable(rows)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func newSessionShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show a session's settings and when it expires", Args: cobra.ExactArgs(1)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, _ []string) error {
		info, err := s.Info()
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(info)
		}
		return printTable(describeSession(info))
	})
}

func describeSession(info session.Info) [][]string {
	limits, renewal := info.Limits, ""
	if info.Idle != 0 {
		renewal = ", unless it is used"
	}
	rows := [][]string{{"id", info.ID}, {"state", info.State}}
	if info.PID != 0 {
		rows = append(rows, []string{"pid", strconv.Itoa(info.PID)})
	}
	if info.ForkedFrom != "" {
		rows = append(rows, []string{"forked_from", info.ForkedFrom})
	}
	rows = append(rows, [][]string{
		{"created_at", formatMoment(info.CreatedAt)},
		{"expires_at", formatEnd(info.ExpiresAt) + renewal},
		{"image", info.Image + " (" + info.ImageDigest + ")"},
		{"user", info.User},
		{"workdir", info.Workdir},
		{"env", cmp.Or(strings.Join(info.EnvNames, ", "), "none")},
		{"allow_hosts", cmp.Or(strings.Join(info.AllowHosts, ", "), "none")},
		{"seccomp", info.Seccomp},
		{"limits", fmt.Sprintf("memory %v, disk %v, cpus %v, pids %d, timeout %v", limits.Memory, limits.Disk, limits.CPUs, limits.Pids, limits.Timeout)},
	}...)
	for _, mount := range info.Mounts {
		access := "ro"
		if mount.Writable {
			access = "rw"
		}
		rows = append(rows, []string{"mount", mount.Source + ":" + mount.Path + ":" + access})
	}
	for _, secret := range info.Secrets {
		rows = append(rows, []string{"secret", secret.Name + "@" + strings.Join(secret.Hosts, ",")})
	}
	return rows
}

func formatMoment(moment time.Time) string {
	if moment.IsZero() {
		return "never"
	}
	return moment.Local().Format(time.RFC3339)
}

func formatEnd(end time.Time) string {
	if end.IsZero() {
		return formatMoment(end)
	}
	return fmt.Sprintf("%s (in %v)", formatMoment(end), job.Duration(time.Until(end).Round(time.Second)))
}

func newSessionLogsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs ID", Short: "Print what a session's background processes have printed", Args: cobra.ExactArgs(1)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return sessionVerb(cmd, new(cli.OperatorFlags), func(s *session.Session, _ []string) error {
		logs, err := s.Logs(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(map[string]any{"session_id": s.ID(), "output": string(logs.Output), "dropped_bytes": logs.Dropped})
		}
		if logs.Dropped > 0 {
			notify("%s of earlier output is no longer kept", formatSize(logs.Dropped))
		}
		_, err = terminal.Guard(os.Stdout).Write(logs.Output)
		return err
	})
}
