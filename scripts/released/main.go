// Command released holds the built programs and the source to the names of the last release.
//
//	released            fails if one is gone or has changed, unless CHANGELOG.md gives the upgrade step
//	released CHECKOUT   records the names of that checkout, which must be built, as the last release
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	recordDir = "scripts/released/record"
	namesFile = recordDir + "/names.txt"
)

func main() {
	var err error
	if len(os.Args) > 1 {
		err = record(context.Background(), os.Args[1])
	} else {
		err = check(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func record(ctx context.Context, checkout string) error {
	source, err := loadSource(ctx, checkout)
	if err != nil {
		return err
	}
	names, err := allNames(ctx, checkout, source)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(namesFile, []byte(strings.Join(names, "\n")+"\n"), 0o644), source.saveAPI())
}

func check(ctx context.Context) error {
	released, err := os.ReadFile(namesFile)
	if err != nil {
		return err
	}
	changelog, err := os.ReadFile("CHANGELOG.md")
	if err != nil {
		return err
	}
	source, err := loadSource(ctx, ".")
	if err != nil {
		return err
	}
	names, err := allNames(ctx, ".", source)
	if err != nil {
		return err
	}
	breaks, err := source.apiBreaks()
	for name := range strings.SplitSeq(strings.TrimSpace(string(released)), "\n") {
		if !slices.Contains(names, name) {
			breaks = append(breaks, breakage{name: name, how: "is gone"})
		}
	}
	return errors.Join(err, unexplained(breaks, string(changelog)))
}
