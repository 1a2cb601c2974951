package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hutch/hutch/rootfs/workspace"
)

// A workload is one kind of write, which scripts/vm/power-cuts interrupts.
type workload struct {
	name string
	// write makes the nth write, from 1, and returns what hutch acknowledged.
	write func(h *home, n int) string
	// verify runs after the reboot.
	verify func(h *home, acknowledged []string)
}

var workloads = []workload{
	{"import", importNumbered, verifyImports},
	{"workspace", storeNumbered, verifyStored},
	{"step", stepNumbered, verifySteps},
	{"checkpoint", checkpointNumbered, verifyCheckpoints},
	{"fork", forkOnce, verifyForks},
	{"workspace-rm", storeAndRemove, verifyRemoved},
	{"session-rm", createAndRemove, verifyRemoved},
}

// A powerCut is known by its number. Six in a row have every file system at both kinds of moment.
type powerCut int

func (c powerCut) fileSystem() string { return []string{"ext4", "xfs", "btrfs"}[(c-1)%3] }

// duringWrites is false for a cut right after the last acknowledgement, where no later sync can make up for a missing one.
func (c powerCut) duringWrites() bool { return c%2 == 0 }

func needPowerCut(t *testing.T) powerCut {
	t.Helper()
	number, err := strconv.Atoi(os.Getenv("HUTCH_TEST_CUT"))
	if err != nil || !inVM() {
		t.Skip("runs in a VM that loses its power: scripts/vm/power-cuts")
	}
	return powerCut(number)
}

// Each workload has a file system to itself, so that no other's sync helps it. Below that is a file, whose cached
// pages stand for a disk's volatile cache: only a flush saves them.
func (w workload) disk() string { return "/srv/" + w.name + ".disk" }

func (w workload) mount(t *testing.T, cut powerCut) *home {
	h, dir, options := newEmptyHome(t), "/mnt/"+w.name, "loop"
	if cut.fileSystem() != "xfs" {
		options += ",commit=3600" // No timer may do what hutch did not ask for.
	}
	check(t, os.MkdirAll(dir, 0o755))
	h.host("mount", "-o", options, w.disk(), dir)
	h.Dir, h.Env = dir+"/state", append(h.Env, "HUTCH_HOME="+dir+"/state")
	return h
}

func TestPowerCutLeftAllWhole(t *testing.T) {
	cut := needPowerCut(t) - 1
	for _, w := range workloads {
		t.Run(cut.fileSystem()+"/"+w.name, func(t *testing.T) {
			var acknowledged []string
			for line := range strings.Lines(mustRead(t, "/opt/before-the-cut")) {
				// The cut may have come before the line's full stop.
				what, ours := strings.CutPrefix(line, "acknowledged "+w.name+" ")
				if what, whole := strings.CutSuffix(what, " .\n"); ours && whole {
					acknowledged = append(acknowledged, strings.Fields(what)...)
				}
			}
			if len(acknowledged) == 0 {
				t.Fatal("nothing was acknowledged before the cut")
			}
			h := w.mount(t, cut)
			defer h.host("umount", "--lazy", filepath.Dir(h.Dir))
			halfMade := func() []string {
				return slices.Concat(glob(h.Dir+"/images/tmp/*"), glob(h.Dir+"/workspaces/.incoming/*"), glob(h.Dir+"/sessions/*/layers/draft"))
			}
			t.Logf("%d acknowledged, %d half-made to clear", len(acknowledged), len(halfMade()))
			w.verify(h, acknowledged)
			h.must("session", "rm", "--all")
			h.checkNoSessionLeft()
			if left := halfMade(); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

// TestPowerCutComes never passes: the machine is killed once it asks for that.
func TestPowerCutComes(t *testing.T) {
	cut := needPowerCut(t)
	homes := make([]*home, len(workloads))
	for i, w := range workloads {
		succeed(t, exec.Command("sh", "-ec", `rm -f $0; truncate -s 400M $0; mkfs.$1 -q $0`, w.disk(), cut.fileSystem()))
		if homes[i] = w.mount(t, cut); w.name != "import" {
			check(t, os.Mkdir(homes[i].Dir, 0o755))
			check(t, homes[i].ShareImages())
		}
	}
	succeed(t, exec.Command("sh", "-ec", "sync; sysctl -e vm.dirty_writeback_centisecs=0 fs.xfs.xfssyncd_centisecs=720000"))

	write := func(t *testing.T, i, n int) {
		if acknowledged := workloads[i].write(homes[i].in(t), n); !t.Failed() {
			fmt.Fprintln(os.Stdout, "acknowledged", workloads[i].name, acknowledged, ".")
		}
	}
	for i := range workloads {
		if write(t, i, 1); !cut.duringWrites() {
			write(t, i, 2)
		}
	}
	if cut.duringWrites() {
		// All write at once. The quickest one's time is the measure for a random moment, on a machine of any speed.
		var finished atomic.Bool
		began := time.Now()
		for i, w := range workloads {
			go t.Run(w.name, func(t *testing.T) {
				for n := 2; !t.Failed(); n++ {
					write(t, i, n)
					finished.Store(true)
				}
			})
		}
		eventually(t, "a write has finished", finished.Load)
		time.Sleep(rand.N(time.Since(began)))
	}
	if t.Failed() {
		return
	}
	fmt.Fprintln(os.Stdout, "cut the power")
	time.Sleep(patience)
	t.Error("the power stayed on")
}

// fileCount alternates, since hutch syncs a few files one by one, and many with their whole file system.
func fileCount(n int) int { return []int{3, 70}[n%2] }

func (h *home) expectAmong(acknowledged, found []string) {
	h.t.Helper()
	if lost := slices.DeleteFunc(slices.Clone(acknowledged), func(each string) bool { return slices.Contains(found, each) }); len(lost) > 0 {
		h.t.Errorf("%d were acknowledged and are lost, starting with %s", len(lost), lost[0])
	}
}

const filesInALayer = 100

func importNumbered(h *home, n int) string {
	name := fmt.Sprint("app", n)
	h.must("image", "import", "-q", name, h.write(name+".tar", string(manyFiles(filesInALayer, name))))
	return name
}

func verifyImports(h *home, acknowledged []string) {
	out := h.call("image", "ls", "--json")
	var images []struct{ Name string }
	if json.Unmarshal([]byte(out.stdout), &images) != nil || out.stderr != "" {
		h.t.Errorf("the list is %+v", out)
	}
	var names []string
	for _, image := range images {
		names = append(names, image.Name)
	}
	h.expectAmong(acknowledged, names)
	// A layer without a name counts too, since a later import would reuse it.
	layers := glob(h.Dir + "/images/layers/*")
	for _, layer := range layers {
		whole := slices.DeleteFunc(glob(layer+"/root/*/*"), func(file string) bool { return strings.Count(contentOf(file), "app") != 100 })
		if len(whole) != filesInALayer {
			h.t.Errorf("%s has %d whole files of %d", layer, len(whole), filesInALayer)
		}
	}
	if len(layers) < 2*len(names) {
		h.t.Errorf("%q have only %d layers", names, len(layers))
	}
	importNumbered(h, len(acknowledged)+1)
}

// storeNumbered also stores a log that grows, whose versions share their room.
func storeNumbered(h *home, n int) string {
	r := h.run(shell(fmt.Sprintf("seq %d0000 >log; for i in $(seq %d); do echo %[1]d $i >$i; done", n, fileCount(n)), fields{"timeout": patience.Seconds()}))
	r.expect(h.t, want{"files.0.workspace_ref has": "workspace://", "warnings": nil})
	var ids []string
	for _, file := range r.Files {
		ids = append(ids, file.SHA256)
	}
	return strings.Join(ids, " ")
}

func verifyStored(h *home, acknowledged []string) {
	store, err := workspace.Open(h.Dir, "default")
	check(h.t, err)
	var whole []string
	for _, stored := range h.stored() {
		file, err := store.Read(h.t.Context(), stored.ID) // It checks the hash.
		check(h.t, err)
		check(h.t, file.Close())
		whole = append(whole, stored.ID)
	}
	h.expectAmong(acknowledged, whole)
	believed := h.must("workspace", "quota", "--json")
	h.must("workspace", "prune", "--older-than", "1000d")
	if counted := h.must("workspace", "quota", "--json"); counted != believed {
		h.t.Errorf("the quota was at %s, and a count gives %s", believed, counted)
	}
	h.must("exec", "true") // Any job clears up.
}

// onlySession returns the id of the home's session, which the first call makes.
func (h *home) onlySession() string {
	if folders := h.sessionFolders(); len(folders) > 0 {
		return filepath.Base(folders[0])
	}
	return h.lastingSession()
}

func (h *home) lastingSession() string {
	return strings.TrimSpace(h.must("session", "create", "--image", "base", "--disk", "32m", "--ttl", "24h", "--no-store", "--setup", "echo set >up"))
}

func stepNumbered(h *home, n int) string {
	h.step(h.onlySession(), fmt.Sprintf("seq %d000 >%[1]d", n)).expect(h.t, nil)
	return fmt.Sprint(n)
}

func verifySteps(h *home, acknowledged []string) {
	script := "cat up; for n in " + strings.Join(acknowledged, " ") + `; do [ "$(cat $n)" = "$(seq ${n}000)" ] || echo lost $n; done`
	h.step(h.onlySession(), script).expect(h.t, want{"stdout": "set\n", "state_lost": true})
}

func checkpointNumbered(h *home, n int) string {
	id := h.onlySession()
	h.step(id, fmt.Sprintf("mkdir %d; for i in $(seq %d); do echo %[1]d >%[1]d/$i; done", n, fileCount(n))).expect(h.t, nil)
	return strings.TrimSpace(h.must("session", "checkpoint", id, fmt.Sprint(n)))
}

func verifyCheckpoints(h *home, acknowledged []string) {
	id := h.onlySession()
	var names []string
	wanted := ""
	for i, each := range h.checkpoints(id) {
		names, wanted = append(names, each.Name), wanted+fmt.Sprint(fileCount(i+1), " ", i+1, " ")
		h.must("session", "rollback", id, each.Name)
		h.step(id, "cat $(ls -dv */*) up | uniq -c | xargs").expect(h.t, want{"stdout": wanted + "1 set\n"})
	}
	h.expectAmong(acknowledged, names)
}

func forkOnce(h *home, n int) string {
	if n == 1 {
		return h.lastingSession()
	}
	return strings.TrimSpace(h.must("session", "fork", h.onlySession()))
}

func (h *home) sessionIDs() (ids []string) {
	var sessions []struct{ ID string }
	check(h.t, json.Unmarshal([]byte(h.must("session", "ls", "--json")), &sessions))
	for _, each := range sessions {
		ids = append(ids, each.ID)
	}
	return ids
}

func verifyForks(h *home, acknowledged []string) {
	ids := h.sessionIDs()
	h.expectAmong(acknowledged, ids)
	for _, id := range ids {
		h.step(id, "cat up; touch new").expect(h.t, want{"stdout": "set\n"})
		h.result("session", "changes", "--json", id).expect(h.t, want{"changes": fields{"new": "added"}})
	}
}

func storeAndRemove(h *home, n int) string {
	id := h.run(shell(fmt.Sprint("echo ", n, " >file"), fields{"timeout": patience.Seconds()})).Files[0].SHA256
	h.must("workspace", "rm", id)
	return id
}

func createAndRemove(h *home, _ int) string {
	id := h.lastingSession()
	h.must("session", "rm", id)
	return id
}

func verifyRemoved(h *home, acknowledged []string) {
	found := h.sessionIDs()
	for _, file := range h.stored() {
		found = append(found, file.ID)
	}
	for _, each := range acknowledged {
		if slices.Contains(found, each) {
			h.t.Errorf("%s was removed, and is back", each)
		}
	}
	h.must("exec", "true")
}
