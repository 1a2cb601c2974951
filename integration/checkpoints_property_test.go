package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawFileCommands(t *rapid.T) (script string) {
	name := rapid.SampledFrom([]string{"a", "b", "apt.conf.d", "70debconf"})
	path := func() string {
		return rapid.SampledFrom([]string{"/home/user/", "/home/user/", "/etc/apt/"}).Draw(t, "top") + strings.Join(rapid.SliceOfN(name, 1, 2).Draw(t, "path"), "/")
	}
	commands := []string{
		"echo %[3]d >%[1]s", "echo %[3]d >>%[1]s", "mkdir -p %[1]s", "mkdir -p %[1]s && echo %[3]d >%[1]s/a", "rm -rf %[1]s", "rm -rf %[1]s; mkdir %[1]s",
		"mv -T %[1]s %[2]s", "mv -T %[1]s %[2]s", "ln -f %[1]s %[2]s", "ln -f %[1]s/a %[2]s", "ln -sT a %[1]s", "chmod 7%[3]d %[1]s", "chown -h %[3]d:7 %[1]s",
	}
	for range rapid.IntRange(3, 10).Draw(t, "commands") {
		script += fmt.Sprintf("{ "+rapid.SampledFrom(commands).Draw(t, "command")+"; } 2>&-\n", path(), path(), rapid.IntRange(0, 7).Draw(t, "number")*11)
	}
	return script
}

// The model of a session or a checkpoint is the list of commands that led to it, run in one plain job.
func TestLivePropertyOfCheckpointsRollbacksAndForks(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	type model struct {
		id, history string
		saved       map[string]string
	}
	rounds := 0
	rapid.Check(t, func(t *rapid.T) {
		// A round takes seconds, and a minute under emulation.
		if rounds++; rounds > trials(5, 1000) || inVM() && rounds > 1 {
			return
		}
		defer h.must("session", "rm", "--all")
		sessions := []*model{{id: strings.TrimSpace(h.must(append([]string{"session", "create"}, baseSession...)...)), saved: map[string]string{}}}
		collect := fields{"paths": []string{"/home/user", "/etc/apt"}, "store": false}
		agree := func(m *model) {
			wanted := h.run(fields{"command": []string{"sh", "-c", m.history + listFiles("") + "; true"}, "user": "root", "collect": collect})
			if got := h.step(m.id, listFiles(""), asRoot); got.Stdout != wanted.Stdout || !wanted.Success || len(got.Files) > 0 {
				t.Fatalf("after\n%s\nthe files are\n%s%v\nand not\n%s", m.history, got.Stdout, got.Files, wanted.Stdout)
			}
			if got := h.result("session", "changes", "--json", "--no-store", "--collect", "/home/user", "--collect", "/etc/apt", m.id); shown(got.Files) != shown(wanted.Files) {
				t.Fatalf("after\n%s\nthe changes are\n%s\nand not\n%s", m.history, shown(got.Files), shown(wanted.Files))
			}
		}
		for range 8 {
			m := sessions[rapid.IntRange(0, len(sessions)-1).Draw(t, "session")]
			script := drawFileCommands(t)
			m.history += script
			h.step(m.id, script, asRoot)
			switch names, verb := slices.Sorted(maps.Keys(m.saved)), rapid.IntRange(0, 4).Draw(t, "verb"); {
			case verb == 0 && len(sessions) < 3:
				m = &model{id: strings.TrimSpace(h.must("session", "fork", m.id)), history: m.history, saved: map[string]string{}}
				sessions = append(sessions, m)
				agree(m)
			case verb == 1 && len(names) > 0:
				name := rapid.SampledFrom(names).Draw(t, "checkpoint")
				h.must("session", "rollback", m.id, name)
				m.history = m.saved[name]
				agree(m)
			case verb == 2 && len(names) > 0:
				h.must("session", "checkpoints", m.id, "--rm", names[len(names)-1])
				delete(m.saved, names[len(names)-1])
			default:
				m.saved[strings.TrimSpace(h.must("session", "checkpoint", m.id))] = m.history
			}
		}
		for _, m := range sessions {
			agree(m)
			h.must("session", "checkpoint", m.id)
			h.must("session", "rollback", m.id)
			agree(m)
		}
	})
	h.checkNoSessionLeft()
}
