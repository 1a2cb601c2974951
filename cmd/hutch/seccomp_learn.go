package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
	"github.com/hutch/hutch/seccomp"
)

func newSeccompLearnCommand() *cobra.Command {
	var (
		flags runFlags
		file  learnedFile
	)
	cmd := &cobra.Command{
		Use:   "learn --save FILE [flags] {FILE | --lang LANGUAGE -c CODE | --job FILE} [ARG...]",
		Short: "Run a program, and save the smallest profile that runs it",
		Long: `Run a program as "hutch run" does, under the default profile, and save the calls that it made
as a profile for --seccomp. The profile never allows more than default does.

If the file holds a learned profile already, this run's calls are added to it. So run the
program once for each path that it can take, its errors too.`,
		Example: `  hutch seccomp learn --save report.json report.py small.csv
  hutch seccomp learn --save report.json report.py missing.csv
  hutch run --seccomp report.json report.py large.csv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := flags.serve(cmd.Context(), func() (job.Job, error) { return flags.describe(cmd, args) }, file.learn)
			if file.note != "" {
				notify("%s", file.note)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&file.path, "save", "", "the `FILE` to write the profile to, or to add to")
	cmd.Flags().BoolVar(&file.replace, "replace", false, "forget what the file holds")
	flags.add(cmd)
	return cmd
}

// learnedFile is where a learned profile goes.
type learnedFile struct {
	path    string
	replace bool
	// note says what became of the file, after the program's own output.
	note string
}

func (f *learnedFile) learn(ctx context.Context, j job.Job, options sandbox.Options) (job.Result, error) {
	if err := f.prepare(j); err != nil {
		return job.ErrorResult(j, err), err
	}
	result, learned, err := sandbox.Learn(ctx, j, options)
	switch {
	case err != nil:
	case learned == nil || result.Status != job.OK && result.Status != job.Failed:
		f.note = fmt.Sprintf("nothing was saved to %s, since the program did not run to its end", f.path)
	default:
		if err = f.save(learned); err != nil {
			err = fmt.Errorf("save the profile to %s: %w", f.path, err)
			result = job.ErrorResult(j, err)
		}
	}
	return result, err
}

// prepare refuses, before the program runs, whatever would stop its profile from being saved.
func (f *learnedFile) prepare(j job.Job) error {
	switch {
	case f.path == "":
		return usageError("name the file for the profile with --save FILE")
	case j.Seccomp != "" && !strings.EqualFold(j.Seccomp, "default"):
		return usageError("a program is learned under the default profile: remove --seccomp")
	case j.SessionID != "" || len(j.Cases) > 0:
		return usageError(`a profile is learned from one run in a sandbox of its own: remove "session_id" and "cases"`)
	}
	if target, err := filepath.EvalSymlinks(f.path); err == nil {
		f.path = target
	}
	if err := unix.Access(filepath.Dir(f.path), unix.W_OK); err != nil {
		return usageError("cannot save to %s: %v: choose a folder that you can write to", f.path, err)
	}
	_, err := f.earlier()
	return err
}

// earlier returns the profile to add to, if there is one.
func (f *learnedFile) earlier() ([]*seccomp.Profile, error) {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, cli.Unreadable(f.path, err)
	case !info.Mode().IsRegular():
		return nil, usageError("cannot save to %s: it is not a regular file", f.path)
	case f.replace || info.Size() == 0:
		return nil, nil
	}
	path, err := filepath.Abs(f.path) // A file may have a built-in profile's name.
	if err != nil {
		return nil, err
	}
	profile, err := seccomp.Load(path, "")
	if err == nil {
		profile, err = seccomp.Merge(profile)
	}
	if err != nil {
		return nil, usageError("cannot add to the file: %v; save to another, or pass --replace", err)
	}
	return []*seccomp.Profile{profile}, nil
}

// save holds a lock on the folder, so that runs that end together each add their calls.
func (f *learnedFile) save(learned *seccomp.Profile) error {
	folder, err := os.Open(filepath.Dir(f.path))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	earlier, err := f.earlier()
	if err != nil {
		return err
	}
	merged, err := seccomp.Merge(append(earlier, learned)...)
	if err != nil {
		return err
	}
	text, err := profileFile(merged)
	if err != nil {
		return err
	}
	if err := replaceFile(f.path, text); err != nil {
		return err
	}
	f.note = fmt.Sprintf("%s allows %d system calls", f.path, merged.Explain().AllowedCalls)
	if len(earlier) > 0 {
		f.note += fmt.Sprintf("; this run added rules for %d", len(seccomp.Diff(earlier[0], merged)))
	}
	return nil
}

// replaceFile keeps the file's mode. A job never loads half a profile.
func replaceFile(path string, content []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return durable.Write(path, mode, func(file *os.File) error {
		_, err := file.Write(content)
		return errors.Join(err, file.Chmod(mode))
	})
}
