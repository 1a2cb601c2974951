package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
)

// judgeFlags are the flags that say how a program is judged.
type judgeFlags struct {
	cases, checker, interactor, test string
	// common holds what the checker and the interactor both get.
	common job.Program
	copies []string
}

func (f *judgeFlags) add(cmd *cobra.Command, j *job.Job) {
	flags, limits := cmd.Flags(), &f.common.Limits
	flags.StringVar(&f.cases, "cases", "", "judge it on each X.in with X.ans or X.out below `DIR`")
	flags.StringVar(&j.Compare, "compare", "", "the `MODE` in which output is compared: trim, exact, tokens or float (default trim)")
	flags.Func("tolerance", "compare as floats that may differ by this `NUMBER`, absolute or relative (default 1e-6)", func(text string) error {
		tolerance, err := strconv.ParseFloat(text, 64)
		if j.Tolerance = &tolerance; err != nil {
			return errors.New("it must be a number such as 1e-6")
		}
		return nil
	})
	flags.BoolVar(&j.StopOnFailure, "stop-on-failure", false, "run no case after the first that does not pass")
	flags.Var(cli.LimitFlag(cli.DurationFlag(&j.Limits.TotalTimeout)), "total-timeout", "wall time for all cases together (default none)")
	flags.StringVar(&f.checker, "checker", "", "the source `FILE` of a program that decides each case")
	flags.StringVar(&f.interactor, "interactor", "", "the source `FILE` of a program that talks with it on stdin and stdout")
	flags.StringVar(&j.Convention, "convention", "", "the `NAME` of the way to call those two: testlib or kattis (default testlib)")
	flags.StringArrayVar(&f.copies, "judge-copy", nil, "copy `HOST[:PATH]` in for those two; headers beside them come by themselves")
	flags.StringArrayVar(&f.common.Args, "judge-arg", nil, "add an `ARGUMENT` to their command lines")
	flags.StringArrayVar(&f.common.CompileArgs, "judge-compile-arg", nil, "add an `ARGUMENT` to their compilers' command lines")
	flags.StringVar(&f.common.Image, "judge-image", "", "the image for them, by `NAME` (default that of their language)")
	flags.Var(cli.LimitFlag(cli.DurationFlag(&limits.Timeout)), "judge-timeout", "their wall time for each case (default 30s)")
	flags.Var(cli.LimitFlag(cli.SizeFlag(&limits.Memory)), "judge-memory", "their memory (default 512m)")
	flags.Var(cli.LimitFlag(cli.SizeFlag(&limits.Disk)), "judge-disk", "their disk, and the most output that a checker takes (default half of --judge-memory)")
}

func (f *judgeFlags) addTest(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.test, "test", "", "run the Python or JavaScript in `FILE` after the code; it passes only if that runs to its end")
}

// apply reads the files that the flags name into the Job.
func (f *judgeFlags) apply(cmd *cobra.Command, j job.Job) (_ job.Job, err error) {
	ctx := cmd.Context()
	for _, name := range []string{"cases", "checker", "interactor", "test"} {
		// As from a variable that was never set. Any program would then pass.
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return j, usageError("--%s is empty: give it a path", name)
		}
	}
	if f.checker+f.interactor == "" && (f.copies != nil || !reflect.ValueOf(f.common).IsZero()) {
		return j, usageError("the --judge- flags are for a checker or an interactor: give --checker or --interactor")
	}
	if f.cases != "" {
		if j.Cases, err = findCases(f.cases, f.checker+f.interactor != ""); err != nil {
			return j, err
		}
	}
	if f.test != "" {
		if j.TestCode, err = readSource(ctx, f.test); err != nil {
			return j, err
		}
		j.TestCode = cmp.Or(j.TestCode, "\n") // Empty tests are refused, but an empty field is a missing one.
	}
	if j.Checker, err = f.program(ctx, f.checker); err == nil {
		j.Interactor, err = f.program(ctx, f.interactor)
	}
	return j, err
}

// program reads a checker or an interactor, with the headers that lie beside it.
func (f *judgeFlags) program(ctx context.Context, path string) (_ *job.Program, err error) {
	if path == "" {
		return nil, nil
	}
	p := f.common
	if p.Code, err = readSource(ctx, path); err != nil {
		return nil, err
	}
	p.Filename = filepath.Base(path)
	siblings, _ := os.ReadDir(filepath.Dir(path)) // The compiler reports a header that it misses.
	for _, sibling := range siblings {
		name := sibling.Name()
		if slices.Contains([]string{".h", ".hh", ".hpp"}, strings.ToLower(filepath.Ext(name))) && strings.Contains(p.Code, "include") {
			p.Files = append(p.Files, job.Input{Source: filepath.Join(filepath.Dir(path), name), Path: name})
		}
	}
	for _, written := range f.copies {
		input, err := cli.ParseCopy(written)
		if err != nil {
			return nil, err
		}
		p.Files = append(p.Files, input)
	}
	return &p, nil
}

// parseTrailingFlags lets flags follow FILE in a run that is judged, and returns the arguments that are left. Otherwise
// "hutch run solution.py --cases tests" would hand the flag to the program, and pass.
func (f *judgeFlags) parseTrailingFlags(cmd *cobra.Command, args []string) ([]string, error) {
	flags := cmd.Flags()
	if len(args) < 2 || flags.ArgsLenAtDash() == 0 || f.cases+f.test == "" && !asksForJudging(args[1:]) {
		return args, nil
	}
	flags.SetInterspersed(true)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return flags.Args(), nil
}

// asksForJudging leaves a --test that names no script to the program, since many have a flag of that name.
func asksForJudging(args []string) bool {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		switch {
		case arg == "--":
			return false
		case name == "--cases", name == "--test" && slices.Contains([]string{".py", ".js", ".mjs", ".cjs"}, strings.ToLower(filepath.Ext(value))):
			return true
		}
	}
	return false
}
