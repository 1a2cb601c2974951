package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A block is a fenced example. docs/development.md says what each kind means.
type block struct {
	kind, title, text string
	excused           bool
}

var fence = regexp.MustCompile("(?ms)^(<!-- not run: needs [^\n]+ -->\n)?```(\\w*)(?: title=\"([\\w.]+)\")?\n(.*?)^```\n")

func docPages() []string { return append(glob("../docs/*.md"), "../README.md", "../CHANGELOG.md") }

func blocksOf(t *testing.T, page string) (blocks []block) {
	t.Helper()
	text := mustRead(t, page)
	for _, match := range fence.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, block{kind: match[2], title: match[3], text: match[4], excused: match[1] != ""})
	}
	if stray := regexp.MustCompile("\n\n    .*|```.*").FindString(fence.ReplaceAllString(text, "")); stray != "" {
		t.Errorf("%s has an example that no test can find: %s", page, stray)
	}
	return blocks
}

// example returns the first block of a kind in one of the project's pages.
func example(t *testing.T, page, kind string) string {
	t.Helper()
	blocks := blocksOf(t, "../"+page)
	return blocks[slices.IndexFunc(blocks, func(b block) bool { return b.kind == kind })].text
}

// clients/python runs the examples in Python, and TestInstall "make run" and the one in Go.
func TestDocsShowWhatCommandsPrint(t *testing.T) {
	t.Parallel()
	needProgram(t, "jq")
	for _, page := range docPages() {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "polyglot", "python-data")
			if strings.HasSuffix(page, "images.md") {
				h = newHomeWithBase(t)
			}
			if strings.Contains(contentOf(page), "<(hutch serve") {
				check(t, buildSiblings())
				check(t, os.Symlink(e2bPackages(t)+"/node_modules", h.Work+"/node_modules"))
			}
			var script, printed string
			var saved []string
			for _, b := range blocksOf(t, page) {
				switch {
				case b.excused, b.kind == "text", b.kind == "python", b.kind == "go" && strings.HasSuffix(page, "architecture.md"):
				case b.title == "mcp.json":
					expectMCPSettingsWork(t, h, b.text)
				case b.title != "":
					saved = append(saved, filepath.Base(h.write(b.title, b.text)))
				case b.kind == "console":
					commands, pattern := transcript(b.text)
					script, printed = script+commands, printed+pattern
				default:
					t.Errorf("nothing runs this example:\n%s", b.text)
				}
			}
			if at := slices.IndexFunc(saved, func(name string) bool { return !strings.Contains(script, name) }); at >= 0 {
				t.Errorf("no command uses %s", saved[at])
			}
			shell := exec.Command("bash", "-c", `PATH=$0:$PATH; exec 2>&1; `+script, filepath.Dir(h.Binary))
			// An example that pulls by mistake must reach no registry.
			shell.Dir, shell.Env = h.Work, append(h.Env, "HTTPS_PROXY=http://127.0.0.1:1")
			if out := finish(t, shell); !regexp.MustCompile("^" + printed + "$").MatchString(out.stdout) {
				t.Errorf("the commands\n%s\nprint\n%s\nand not\n%s", script, out.stdout, printed)
			}
		})
	}
}

// transcript splits a console block into its commands and a pattern for their output. A line "..." stands for any
// lines, but only from a command that succeeds or whose failure the page tells of with a comment.
func transcript(text string) (script, pattern string) {
	var last string
	for line := range strings.Lines(text) {
		if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			script, last = script+command, command
		} else if line != "...\n" {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*")
		} else if pattern += `(?:.*\n)+`; !strings.Contains(last, "error") {
			script += "[ $? = 0 ] || exit\n"
		}
	}
	return script + "echo end of block\n", pattern + "end of block\n"
}

func expectMCPSettingsWork(t *testing.T, h *home, text string) {
	var settings struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	check(t, json.Unmarshal([]byte(text), &settings))
	server := settings.MCPServers["hutch"]
	if server.Command != "hutch" || server.Args[0] != "mcp" {
		t.Fatalf("the settings are %+v", settings)
	}
	h.startMCP(server.Args[1:]...).call("execute_code", fields{"code": "import pandas; 6 * 7"}).expect(t, want{"text": "42"})
}

func TestDocsLinkToWhatExists(t *testing.T) {
	t.Parallel()
	link, punctuation := regexp.MustCompile(`\]\(([\w./]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`[^\w\n# -]`)
	for _, page := range docPages() {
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
