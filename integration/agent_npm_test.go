package integration

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// withNPM returns the flags that give a sandbox this version of npm, on a Node.js that it supports. Debian's is too old.
func withNPM(t *testing.T, version string) []string {
	node := cachedFetch(t, "tools/node-24", func(dir string) *exec.Cmd {
		if _, err := exec.LookPath("micromamba"); err != nil {
			unfit(t, "micromamba is not installed, which fetches a Node.js for npm %s from conda-forge", version)
		}
		return exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", dir+"/node", "--override-channels", "--channel", "conda-forge", "nodejs=24")
	})
	npm := cachedNPM(t, "npm-"+version, "install", "npm@"+version)
	return []string{
		"--image", "javascript", "--mount", node + "/node:/opt/node", "--mount", npm + "/node_modules:/opt/npm",
		"--env", "PATH=/opt/npm/.bin:/opt/node/bin:/usr/local/bin:/usr/bin:/bin",
		"--env", "OPENSSL_CONF=/dev/null", // This Node.js would look where it was installed.
	}
}

// claudeRecipe is the command with which the docs install Claude Code into an image.
func claudeRecipe(t *testing.T) string {
	return regexp.MustCompile(`--setup '(npm install [^']+)'`).FindStringSubmatch(mustRead(t, "../docs/agents.md"))[1]
}

const npm11, npm12 = "11.21.3", "12.2.3"

func TestAgentCodeInstallsUnderEachNPM(t *testing.T) {
	t.Parallel()
	for _, version := range []string{npm11, npm12} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			h, s := newHome(t, "javascript"), serveClaude(t)
			claudeTarballs(t)
			s.play(toolBlock("Bash", fields{"command": "npm --version >version"}), textBlock("Done."))
			agentReport(t, h.code(s, append(withNPM(t, version), "--npm-registry", s.URL+"/npm", "Which npm?")...), 0).
				expect(t, want{"response": "Done.", "changes": fields{"version": "added"}, "files.0.content": version + "\n", "denied": []any{}})
		})
	}
}

func TestAgentCodeSaysThatNoProgramWasInstalled(t *testing.T) {
	t.Parallel()
	h, s := newHome(t, "javascript"), serveClaude(t)
	s.withoutProgram.Store(true)
	claudeTarballs(t)
	agentReport(t, h.code(s, "--image", "javascript", "--npm-registry", s.URL+"/npm", "Go."), 1).
		expect(t, want{"status": "setup_error", "message has": "\nnpm left no claude that runs", "sandbox_id": nil})
}

func TestAgentCodeRecipeWorksUnderNPM12(t *testing.T) {
	t.Parallel()
	h, s := newHome(t, "javascript"), serveClaude(t)
	claudeTarballs(t)
	id := h.session(append(withNPM(t, npm12), "--user", "root", "--memory", "2g", "--allow-host", s.address(), "--setup-timeout", patience.String(),
		"--env", "npm_config_prefix=/usr/local", "--env", "npm_config_registry="+s.URL+"/npm", "--setup", claudeRecipe(t))...)
	if got := h.must("exec", "--session", id, "--timeout", patience.String(), "--", "claude", "--version"); !strings.HasPrefix(got, claudeVersion) {
		t.Errorf("claude --version printed %q", got)
	}
}
