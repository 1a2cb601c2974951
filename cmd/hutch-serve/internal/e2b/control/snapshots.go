package control

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

type snapshotInfo struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
}

func describeSnapshot(s sandboxes.Snapshot) snapshotInfo {
	if s.Named {
		return snapshotInfo{s.ID, []string{s.ID}}
	}
	return snapshotInfo{s.ID, []string{}}
}

func (p plane) takeSnapshot(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	var body struct {
		Name   string `json:"name"`
		Memory bool   `json:"memory"`
	}
	if err := fault.Decode(r, &body); err != nil {
		return err
	} else if body.Memory {
		return fault.Invalid("memory: a snapshot of hutch's holds files only: ask for the mode filesystem")
	}
	taken, err := p.registry.TakeSnapshot(r.Context(), box, body.Name)
	if err == nil {
		httpserver.JSON(w, http.StatusCreated, describeSnapshot(taken))
	}
	return err
}

func (p plane) listSnapshots(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	all, err := p.registry.Snapshots()
	if err != nil {
		return err
	}
	name := strings.ToLower(query.Get("name"))
	all = slices.DeleteFunc(all, func(s sandboxes.Snapshot) bool {
		return cmp.Or(query.Get("sandboxID"), s.SandboxID) != s.SandboxID || name != "" && name != s.ID && !strings.HasPrefix(s.ID, name+":")
	})
	if all, err = page(w, query, all, func(s sandboxes.Snapshot) (time.Time, string) { return s.Created, s.ID }); err != nil {
		return err
	}
	infos := []snapshotInfo{}
	for _, s := range all {
		infos = append(infos, describeSnapshot(s))
	}
	httpserver.JSON(w, http.StatusOK, infos)
	return nil
}

func (p plane) removeSnapshot(w http.ResponseWriter, r *http.Request) error {
	return done(w, p.registry.RemoveSnapshot(r.PathValue("id")))
}
