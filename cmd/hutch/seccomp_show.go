package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/seccomp"
)

const callListWidth = 100

func newSeccompShowCommand() *cobra.Command {
	var (
		asJSON, asFile bool
		language       string
	)
	cmd := &cobra.Command{
		Use:   "show [flags] [PROFILE [OTHER]]",
		Short: "Show a profile's rules in effect, or how another differs from it",
		Long: `Show what a profile does with each system call of this machine, with hutch's own guards.
With two profiles, show only the calls that they treat differently.

"deny" fails a call and reports it. "decline" fails it without a report, as a kernel that
lacks the feature would. Of a call's rules, the first that matches decides.`,
		Example: `  hutch seccomp show strict --lang java
  hutch seccomp show default learned.json
  hutch seccomp show strict --export > mine.json`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(_ *cobra.Command, names []string) error {
			if asFile && len(names) == 2 {
				return usageError("--export writes one profile: name only one")
			}
			profiles, err := loadProfiles(names, language)
			switch {
			case err != nil:
				return err
			case asFile:
				return exportProfile(profiles[0])
			case len(profiles) == 2 && asJSON:
				return printJSON(seccomp.Diff(profiles[0], profiles[1]))
			case len(profiles) == 2:
				return printDifferences(profiles[0], profiles[1])
			case asJSON:
				return printJSON(profiles[0].Explain())
			}
			return printExplanation(profiles[0].Explain())
		},
	}
	cmd.Flags().StringVarP(&language, "lang", "l", "", "include what strict adds for this `LANGUAGE`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&asFile, "export", false, "print the profile as a file that --seccomp reads")
	cmd.MarkFlagsMutuallyExclusive("json", "export")
	return cmd
}

func loadProfiles(names []string, language string) (profiles []*seccomp.Profile, err error) {
	if len(names) == 0 {
		names = []string{"default"}
	}
	if language, err = canonicalLanguage(language); err != nil {
		return nil, err
	}
	for _, name := range names {
		profile, err := seccomp.Load(name, language)
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, profile)
	}
	return profiles, nil
}

func canonicalLanguage(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	table, err := loadLanguages()
	if err != nil {
		return "", err
	}
	language, err := table.Find(name)
	if err != nil {
		return "", err
	}
	return language.Name, nil
}

// profileFile returns a profile with a call on each line, so that it can be edited and its history read.
func profileFile(profile *seccomp.Profile) ([]byte, error) {
	text, err := json.MarshalIndent(profile, "", "  ")
	return append(text, '\n'), err
}

func exportProfile(profile *seccomp.Profile) error {
	text, err := profileFile(profile)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

// printExplanation lists the calls that have one rule under that rule, and then the others with their rules.
func printExplanation(e seccomp.Explanation) error {
	var text, conditional bytes.Buffer
	var actions []string
	byAction := map[string][]string{}
	for _, call := range e.Calls {
		if len(call.Rules) > 1 {
			fmt.Fprintf(&conditional, "\n%s:\n  %s\n", call.Name, strings.Join(call.Rules, "\n  "))
			continue
		}
		actions, byAction[call.Rules[0]] = append(actions, call.Rules[0]), append(byAction[call.Rules[0]], call.Name)
	}
	fmt.Fprintf(&text, "profile: %s\ncalls allowed: %d of %d\nsocket families allowed: %d\n", printable(e.Name), e.AllowedCalls, len(e.Calls), e.SocketFamilies)
	slices.Sort(actions)
	for _, action := range slices.Compact(actions) {
		fmt.Fprintf(&text, "\n%s (%d):\n%s", action, len(byAction[action]), wrapCalls(byAction[action]))
	}
	_, err := os.Stdout.Write(append(text.Bytes(), conditional.Bytes()...))
	return err
}

func wrapCalls(names []string) (lines string) {
	line := " "
	for _, name := range names {
		if len(line)+len(name) >= callListWidth {
			lines, line = lines+line+"\n", " "
		}
		line += " " + name
	}
	return lines + line + "\n"
}

func printDifferences(from, to *seccomp.Profile) error {
	differences := seccomp.Diff(from, to)
	if len(differences) == 0 {
		_, err := fmt.Println("the profiles have the same rules")
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "--- %s\n+++ %s\n", printable(from.Name()), printable(to.Name()))
	for _, d := range differences {
		if len(d.From) == 1 && len(d.To) == 1 {
			fmt.Fprintf(&text, "%s: %s -> %s\n", d.Name, d.From[0], d.To[0])
		} else {
			fmt.Fprintf(&text, "%s:\n  - %s\n  + %s\n", d.Name, strings.Join(d.From, "\n  - "), strings.Join(d.To, "\n  + "))
		}
	}
	_, err := fmt.Print(text.String())
	return err
}
