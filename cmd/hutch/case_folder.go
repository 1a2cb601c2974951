package main

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
)

// caseFiles are the paths of one case, by their extension in lower case.
type caseFiles map[string]string

// findCases pairs the inputs below a folder with their answers, in natural order. A problem that has a checker or an
// interactor may have no answers at all.
func findCases(dir string, validated bool) ([]job.Case, error) {
	found := map[string]caseFiles{}
	if err := gatherCases(found, dir, "", nil); err != nil {
		return nil, err
	}
	var (
		cases      []job.Case
		unanswered []string
	)
	for _, name := range slices.SortedFunc(maps.Keys(found), compareNaturally) {
		switch input, answer := found[name][".in"], cmp.Or(found[name][".ans"], found[name][".out"]); {
		case input != "":
			if cases = append(cases, job.Case{Name: name, StdinSource: input, ExpectedSource: answer}); answer == "" {
				unanswered = append(unanswered, input)
			}
		case found[name][".ans"] != "":
			return nil, job.Invalid("bad_input", "the answer %q has no input: add %s.in beside it, or remove it", answer, filepath.Base(name))
		}
	}
	switch {
	case len(cases) == 0:
		return nil, job.Invalid("bad_input", "the folder %q has no cases: put each in as X.in, with X.ans or X.out", dir)
	case len(unanswered) > 0 && (!validated || len(unanswered) < len(cases)):
		return nil, job.Invalid("bad_input", "the input %q has no answer (%d of %d have none): add a file of the same name that ends in .ans or .out",
			unanswered[0], len(unanswered), len(cases))
	}
	return cases, nil
}

// gatherCases follows links, as archives share tests that way, but not into a folder that it is already in.
func gatherCases(found map[string]caseFiles, dir, prefix string, above []fs.FileInfo) error {
	info, err := os.Stat(dir)
	if err == nil && slices.ContainsFunc(above, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return cli.Unreadable(dir, err)
	}
	for _, entry := range entries {
		path, extension := filepath.Join(dir, entry.Name()), filepath.Ext(entry.Name())
		name, kind := prefix+strings.TrimSuffix(entry.Name(), extension), strings.ToLower(extension)
		switch target, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."): // such as the ._1.in that macOS adds to an archive
		case err == nil && target.IsDir():
			if err := gatherCases(found, path, prefix+entry.Name()+"/", append(above, info)); err != nil {
				return err
			}
		case kind != ".in" && kind != ".ans" && kind != ".out":
		case found[name] == nil:
			found[name] = caseFiles{kind: path}
		case found[name][kind] != "":
			return job.Invalid("bad_input", "%q and %q differ only in letter case: remove or rename one", found[name][kind], path)
		default:
			found[name][kind] = path
		}
	}
	return nil
}

// compareNaturally takes a run of digits as one number, so that 2 comes before 10.
func compareNaturally(a, b string) int {
	const digits = "0123456789"
	for x, y := a, b; x != "" || y != ""; {
		xRest, yRest := strings.TrimLeft(x, digits), strings.TrimLeft(y, digits)
		if xRest == x || yRest == y {
			if order := strings.Compare(x[:min(len(x), 1)], y[:min(len(y), 1)]); order != 0 {
				return order
			}
			x, y = x[1:], y[1:]
			continue
		}
		xNumber, yNumber := strings.TrimLeft(x[:len(x)-len(xRest)], "0"), strings.TrimLeft(y[:len(y)-len(yRest)], "0")
		if order := cmp.Or(cmp.Compare(len(xNumber), len(yNumber)), strings.Compare(xNumber, yNumber)); order != 0 {
			return order
		}
		x, y = xRest, yRest
	}
	return strings.Compare(a, b)
}
