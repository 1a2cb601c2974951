package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func drawFileCommands(random *rand.Rand) string {
	name := func() string { return pick(random, "a", "b", "apt.conf.d", "70debconf") }
	path := func() string {
		return pick(random, "/home/user/", "/home/user/", "/etc/apt/") + name() + pick(random, "", "/"+name())
	}
	commands := []string{
		"echo %[3]d >%[1]s", "echo %[3]d >>%[1]s", "mkdir -p %[1]s", "mkdir -p %[1]s && echo %[3]d >%[1]s/a", "rm -rf %[1]s", "rm -rf %[1]s; mkdir %[1]s",
		"mv -T %[1]s %[2]s", "mv -T %[1]s %[2]s", "ln -f %[1]s %[2]s", "ln -f %[1]s/a %[2]s", "ln -sT a %[1]s", "chmod 7%[3]d %[1]s", "chown -h %[3]d:7 %[1]s",
	}
	var script strings.Builder
	for range 12 {
		fmt.Fprintf(&script, "{ "+pick(random, commands...)+"; } 2>&-\n", path(), path(), random.IntN(8)*11)
	}
	return script.String()
}

// The model of a session or a checkpoint is the list of commands that led to it, run in one plain job.
func TestLivePropertyOfCheckpointsRollbacksAndForks(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	type model struct {
		id, history string
		saved       map[string]string
	}
	round := func(random *rand.Rand) {
		defer h.must("session", "rm", "--all")
		sessions := []*model{{id: strings.TrimSpace(h.must(append([]string{"session", "create"}, baseSession...)...)), saved: map[string]string{}}}
		collect := fields{"paths": []string{"/home/user", "/etc/apt"}, "store": false}
		agree := func(m *model) {
			wanted := h.run(fields{
				"command": []string{"sh", "-c", m.history + listFiles("") + "; true"}, "user": "root", "collect": collect,
				"limits": fields{"timeout": patience.String()}, // Under emulation, a long history takes more than the default.
			})
			got := h.step(m.id, listFiles(""), asRoot)
			if !wanted.Success || got.Status != "ok" && got.Reason != "exit_code" {
				t.Fatalf("a listing did not run to its end:\n%s\n%s", got, wanted)
			}
			if got.Stdout != wanted.Stdout || len(got.Files) > 0 {
				t.Fatalf("after\n%s\nthe files are\n%s%v\nand not\n%s", m.history, got.Stdout, got.Files, wanted.Stdout)
			}
			if got := h.result("session", "changes", "--json", "--no-store", "--collect", "/home/user", "--collect", "/etc/apt", m.id); shown(got.Files) != shown(wanted.Files) {
				t.Fatalf("after\n%s\nthe changes are\n%s\nand not\n%s", m.history, shown(got.Files), shown(wanted.Files))
			}
		}
		for range 8 {
			m := pick(random, sessions...)
			script := drawFileCommands(random)
			m.history += script
			h.step(m.id, script+"true", asRoot).expect(t, nil)
			switch names, verb := slices.Sorted(maps.Keys(m.saved)), random.IntN(5); {
			case verb == 0 && len(sessions) < 3:
				m = &model{id: strings.TrimSpace(h.must("session", "fork", m.id)), history: m.history, saved: map[string]string{}}
				sessions = append(sessions, m)
				agree(m)
			case verb == 1 && len(names) > 0:
				name := pick(random, names...)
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
	}
	rounds := trials(4, 100)
	if inVM() {
		rounds = trials(1, 8)
	}
	for seed := range rounds {
		round(rand.New(rand.NewPCG(1, uint64(seed))))
	}
	h.checkNoSessionLeft()
}
