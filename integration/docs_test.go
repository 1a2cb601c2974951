package integration

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// examples returns the fenced blocks of a kind in one of the project's pages. There must be some.
func examples(t *testing.T, page, kind string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+kind+"\n(.*?)```").FindAllStringSubmatch(mustRead(t, "../"+page), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s example", page, kind)
	}
	return blocks
}

// The lines behind "$ " run in one shell, and must print the others, in which "..." stands for any text.
// clients/python runs the examples in Python, and TestInstall "make run" and the one in Go.
func TestDocsShowWhatCommandsPrint(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/sessions.md"} {
		for _, block := range examples(t, page, "console") {
			var script, printed string
			for line := range strings.Lines(block) {
				if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
					script += command
				} else {
					printed += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*")
				}
			}
			h := newHome(t, "python", "python-data")
			shell := exec.Command("bash", "-c", `PATH=$0:$PATH; exec 2>&1; `+script, filepath.Dir(h.Binary))
			shell.Dir, shell.Env = h.Work, h.Env
			if got := finish(t, shell).stdout; !regexp.MustCompile("^" + printed + "$").MatchString(got) {
				t.Errorf("%s shows\n%s\nand the commands print\n%s", page, block, got)
			}
		}
	}
}

func TestDocsLinkToWhatExists(t *testing.T) {
	t.Parallel()
	link, punctuation := regexp.MustCompile(`\]\(([\w./]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`[^\w\n# -]`)
	for _, page := range append(glob("../docs/*.md"), "../README.md") {
		for _, match := range link.FindAllStringSubmatch(mustRead(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			slugs := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(contentOf(target)), ""), " ", "-")
			if slugs == "" || match[2] != "" && !strings.Contains(slugs, "#-"+match[2]+"\n") {
				t.Errorf("%s links to %s", page, match[0])
			}
		}
	}
}
