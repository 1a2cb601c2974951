package integration

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

var (
	//go:embed testdata/isolation/portrait.py
	portraitProgram string
	//go:embed testdata/isolation/markers.py
	markersProgram string
)

// printedObject returns the JSON object that a successful job printed.
func printedObject[T any](t *testing.T, r result) (object map[string]T) {
	t.Helper()
	if faults := r.faults(want{}); faults != nil {
		t.Fatalf("%s in %s", faults, r)
	}
	check(t, json.Unmarshal([]byte(r.Stdout), &object))
	return object
}

func TestIsolationIsTheSameWarmAndCold(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	runs := map[string]func(*testing.T, fields) result{forkedWay.name: forkedWay.open(h), startedWay.name: startedWay.open(h)}
	for _, user := range []string{"user", "root"} {
		j := pythonJob(user, portraitProgram)
		cold := h.run(j)
		for name, run := range runs {
			t.Run(name+"/"+user, func(t *testing.T) {
				warm := run(t, j)
				warm.expect(t, want{"isolation.warm": true, "isolation.seccomp_sha256": cold.Isolation.SeccompSHA256})
				wanted, got := printedObject[string](t, cold), printedObject[string](t, warm)
				if name == forkedWay.name { // The template's filter lies below the job's.
					filters, err := strconv.Atoi(wanted["Seccomp_filters"])
					check(t, err)
					wanted["Seccomp_filters"] = strconv.Itoa(filters + 1)
				}
				all := maps.Clone(wanted)
				maps.Copy(all, got)
				for key := range all {
					if got[key] != wanted[key] {
						t.Errorf("%s:\nwarm %s\ncold %s", key, got[key], wanted[key])
					}
				}
			})
		}
	}
}

// markersJob has a secret in its code, arguments and input, unless it only looks.
func markersJob(user, action string) fields {
	j := pythonJob(user, markersProgram)
	j["args"] = []string{action}
	if action != "look" {
		secret := "secret-" + rand.Text()
		j["code"], j["args"], j["stdin"] = markersProgram+"# "+secret, []string{action, secret}, secret
	}
	return j
}

func checkMarkers(t *testing.T, r result, present bool) {
	t.Helper()
	for marker, found := range printedObject[bool](t, r) {
		if found != present {
			t.Errorf("%s: found: %t, want %t", marker, found, present)
		}
	}
}

// The job that leaves the markers must find each itself, so none of the searches is blind.
func TestIsolationFromTheJobBefore(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, h *home, w way) {
		run := w.open(h)
		for _, user := range []string{"user", "root"} {
			t.Run(user, func(t *testing.T) {
				checkMarkers(t, run(t, markersJob(user, "leave")), true)
				checkMarkers(t, run(t, markersJob(user, "look")), false)
			})
		}
	})
}

// A scratch on disk is a file of its own for root, and for an ordinary user a plain folder beside those of other jobs.
func TestIsolationFromTheJobBeforeWithAScratchOnDisk(t *testing.T) {
	t.Parallel()
	run, onDisk := newHome(t, "base").batchRunner(), fields{"limits": fields{"memory": "64m", "disk": "64m"}}
	const look = "ls /output; touch /output/left"
	for range 2 {
		run(bash(look, onDisk)).expect(t, want{"stdout": ""})
	}
	run(bash(look, onDisk, fields{"cases": []fields{{"expected_stdout": ""}, {"expected_stdout": ""}}})).expect(t, want{"cases.1.passed": true})
}

func TestIsolationFromTheJobBeside(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	b := h.startBatch("--parallel", "2")
	holding, looking := markersJob("root", "hold"), markersJob("root", "look")
	holding["limits"], looking["limits"] = fields{"memory": "128m", "timeout": "none"}, fields{"memory": "128m", "timeout": patience.Seconds()}
	b.send(holding)
	eventually(t, "the first job has left its markers", func() bool { return strings.Contains(fmt.Sprint(h.processes()), "sleep 601") })
	checkMarkers(t, b.run(looking), false)
	b.send(`{"cancel": 0}`)
	b.receive().expect(t, want{"status": "cancelled"})
}

// A forked job's parent is its template, outside its sandbox.
func TestIsolationOfTheTemplate(t *testing.T) {
	t.Parallel()
	run := forkedWay.open(newHome(t, "python"))
	// Forks of one interpreter share its addresses, and a new one would have others.
	address := func() string { return run(t, pythonJob("root", "print(id(object()) >> 24)")).Stdout }
	before := address()
	run(t, pythonJob("root", "import os; os.kill(0, 9)")).expect(t, want{"status": "signaled", "signal": "SIGKILL"})
	sibling := fmt.Sprintf("import ctypes; assert ctypes.CDLL(None).syscall(%d, %d, 0, 0, 0, 0) >= 0", unix.SYS_CLONE, unix.CLONE_PARENT)
	run(t, pythonJob("root", sibling)).expect(t, want{})
	if after := address(); after != before || after == "" {
		t.Errorf("the template was replaced: its heap was at %q, and is at %q", before, after)
	}
}
