package piston

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/toolchains"
	"github.com/hutch/hutch/images/languages"
)

var (
	// Piston's names and aliases, where hutch's table lacks them.
	pistonNames   = map[string]string{"cpp": "c++", "r": "rscript"}
	pistonAliases = map[string][]string{
		"python": {"python3.10", "python3.11", "python3.12"}, "javascript": {"node-javascript", "node-js"},
		"typescript": {"node-ts", "tsc", "typescript5", "ts5"},
	}
	// graders take tests and a checker as files, and print a score.
	graders = []string{"cms_ioi", "cf_python3", "c++17"}
	// leastVersion finds the oldest version that a semver range such as "3.10.0", "3.x" or ">=3" allows.
	leastVersion = regexp.MustCompile(`^[\s=v^~>]*(\d+)(?:\.(\d+))?(?:\.(\d+))?`)
)

type runtime struct {
	Language string   `json:"language"`
	Version  string   `json:"version"`
	Aliases  []string `json:"aliases"`
}

func runtimeOf(language *languages.Language, version string) runtime {
	name := cmp.Or(pistonNames[language.Name], language.Name)
	aliases := slices.Concat([]string{language.Name}, language.Aliases, pistonAliases[language.Name])
	return runtime{name, version, slices.DeleteFunc(aliases, func(alias string) bool { return alias == name })}
}

func findLanguage(table *languages.Table, name, version string) (*languages.Language, error) {
	plain := strings.ToLower(strings.TrimSpace(name))
	if slices.Contains(graders, plain) {
		return nil, unknownRuntime(name, version, "it is a grader of its own, and would give wrong scores as a plain language: use a Job with cases and a checker")
	}
	for own, aliases := range pistonAliases {
		if slices.Contains(aliases, plain) {
			plain = own
		}
	}
	language, err := table.Find(plain)
	if err != nil {
		return nil, unknownRuntime(name, version, "see /api/v2/runtimes")
	}
	return language, nil
}

func unknownRuntime(name, version, why string) error {
	return grading.BadField("", "%.80s-%.80s runtime is unknown: %s", name, version, why)
}

// standsIn reports whether the installed version can run what was written for the wanted one. A later one can, but
// Python 3 cannot run Python 2. TypeScript's is that of esbuild, which says nothing of the language's.
func standsIn(language, installed, wanted string) bool {
	least := numbersOf(wanted)
	switch {
	case least == nil:
		return slices.Contains([]string{"*", "x", "X", "latest"}, strings.TrimSpace(wanted))
	case installed == toolchains.Unknown, language == "typescript":
		return true
	case language == "python" && least[0] != numbersOf(installed)[0]:
		return false
	}
	return slices.Compare(least, numbersOf(installed)) <= 0
}

func numbersOf(version string) (numbers []int) {
	if found := leastVersion.FindStringSubmatch(version); found != nil {
		for _, digits := range found[1:] {
			number, _ := strconv.Atoi(digits) // One that is left out is 0, and one too long the largest.
			numbers = append(numbers, number)
		}
	}
	return numbers
}
