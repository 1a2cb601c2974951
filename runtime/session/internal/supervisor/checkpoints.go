package supervisor

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/checkpoint"
	"github.com/hutch/hutch/runtime/internal/collect"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	// A session's checkpoints may take quotaFactor times its disk.
	quotaFactor    = 4
	maxCheckpoints = 1000
)

func (s *supervisor) checkpoint(c *client, box *sandbox, request wire.Request) (reply wire.Reply, err error) {
	if reply.Name, err = nameCheckpoint(s.life.current(), request.Target); err != nil {
		return wire.Reply{}, err
	}
	defer s.tidy()
	layer, bytes, err := s.takeLayer(c.ctx, box)
	if err != nil {
		return wire.Reply{}, err
	}
	taken := store.Checkpoint{Name: reply.Name, CreatedAt: time.Now().UTC().Truncate(time.Millisecond), Layer: layer, Bytes: bytes}
	return reply, s.life.update(func(r *store.Record) { r.Last, r.Checkpoints = layer, append(slices.Clip(r.Checkpoints), taken) })
}

func nameCheckpoint(record store.Record, name string) (string, error) {
	taken := func(name string) bool {
		_, err := record.Checkpoint(name)
		return err == nil
	}
	const remedy = `remove one with "hutch session checkpoints ID --rm NAME"`
	switch {
	case len(record.Checkpoints) >= maxCheckpoints:
		return "", job.Invalid("checkpoint_quota", "a session keeps at most %d checkpoints: %s", maxCheckpoints, remedy)
	case name == "":
		for number := len(record.Checkpoints) + 1; taken(name) || name == ""; number++ {
			name = "c" + strconv.Itoa(number)
		}
	case !regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,63}$`).MatchString(name):
		return "", job.Invalid("bad_field", "%.80q is no name for a checkpoint: use up to 64 letters, digits, dots, dashes and underscores", name)
	case taken(name):
		return "", job.Invalid("checkpoint_exists", "the session has a checkpoint %q already: choose another name, or %s", name, remedy)
	}
	return name, nil
}

// takeLayer returns a layer with the files as they are, and what it cost. The caller has the turn, and must tidy.
func (s *supervisor) takeLayer(ctx context.Context, box *sandbox) (layer string, bytes int64, err error) {
	if err := host.CheckLayerStorage(s.folder.Path()); err != nil {
		return "", 0, &job.Error{Status: job.SandboxError, Reason: "host_unfit", Message: err.Error()}
	}
	record, layers := s.life.current(), s.folder.Layers()
	dir, quota := s.folder.Files(record), min(int64(record.Job.Limits.Disk), 1<<60)*quotaFactor
	room := func(below []string) (int64, error) {
		needed, err := layers.Chain(slices.Concat(record.NamedLayers(), below[:min(1, len(below))])...)
		used, sizeErr := layers.Bytes(needed...)
		return quota - used, errors.Join(err, sizeErr)
	}
	var draft *checkpoint.Draft
	err = box.Frozen(func(files checkpoint.Source) (err error) {
		request := checkpoint.Request{Dir: dir, Last: record.Last, Room: room}
		if draft, err = layers.Take(ctx, files, request); errors.Is(err, checkpoint.ErrQuota) && record.Last != "" {
			request.Last = "" // The layers below may hold much that no checkpoint needs any more.
			draft, err = layers.Take(ctx, files, request)
		}
		if draft != nil {
			err = collect.ShareSetup(dir, draft.Dir())
		}
		return err
	})
	switch {
	case errors.Is(err, checkpoint.ErrQuota):
		return "", 0, job.Invalid("checkpoint_quota", "the session's checkpoints would take more than %v, which is %d times its disk: "+
			"remove the latest with \"hutch session checkpoints %s --rm NAME\", or delete files", job.Size(quota), quotaFactor, s.folder.ID)
	case errors.Is(err, checkpoint.ErrTooDeep):
		return "", 0, job.Invalid("too_deep", "the session's %v: remove those first", checkpoint.ErrTooDeep)
	case errors.Is(err, checkpoint.ErrTooMany):
		return "", 0, job.Invalid("too_many_entries", "the session's %v: remove some first", checkpoint.ErrTooMany)
	case draft == nil:
		return record.Last, 0, err
	case err != nil:
		draft.Discard()
		return "", 0, err
	}
	if err := draft.Publish(); err != nil {
		return "", 0, err
	}
	bytes, err = layers.Bytes(draft.ID)
	return draft.ID, bytes, err
}

// tidy needs the turn. What it cannot remove, the next one tries again.
func (s *supervisor) tidy() {
	// After a failed save, the disk may have either Record.
	if saved, err := s.folder.Load(); err == nil && saved.SameFiles(s.life.current()) {
		_ = s.folder.Tidy(saved)
	}
}

func (s *supervisor) removeCheckpoint(_ *client, request wire.Request) (wire.Reply, error) {
	old, err := s.life.current().Checkpoint(request.Target)
	if err != nil {
		return wire.Reply{}, err
	}
	defer s.tidy()
	return wire.Reply{}, s.life.update(func(r *store.Record) {
		r.Checkpoints = slices.DeleteFunc(slices.Clone(r.Checkpoints), func(each store.Checkpoint) bool { return each.Name == old.Name })
		// The last layer only makes the next checkpoint quick, and must not keep what the owner wants gone.
		if (len(r.Checkpoints) == 0 || r.Last == old.Layer && !slices.Contains(r.NamedLayers(), r.Last)) && r.Last != r.Mounted {
			r.Last = ""
		}
	})
}

// rollback leaves the old files and processes alone until the new sandbox runs, and the Record names its files.
func (s *supervisor) rollback(c *client, request wire.Request) (wire.Reply, error) {
	record := s.life.current()
	target, err := record.Checkpoint(request.Target)
	if err != nil {
		return wire.Reply{}, err
	}
	defer s.tidy()
	s.replacing.Lock()
	defer s.replacing.Unlock()
	record.Files = store.NewFiles()
	storage, err := s.restoreInto(c.ctx, &record, target.Layer)
	if err != nil {
		return wire.Reply{}, err
	}
	started, err := s.startAgain(c.ctx, record, storage)
	if err != nil {
		return wire.Reply{}, err
	}
	if err := s.life.update(func(r *store.Record) { r.Files, r.Mounted, r.Last = record.Files, record.Mounted, record.Last }); err != nil {
		return wire.Reply{}, errors.Join(err, started.Close())
	}
	s.untold.add(true, nil)
	if s.sandbox != nil {
		_ = s.sandbox.close(errRolledBack) // What it cannot clear, the next command sweeps up.
	}
	s.adopt(started)
	return wire.Reply{Name: target.Name}, nil
}

// share has new sessions, which are not created yet, hold a checkpoint or the files as they are.
func (s *supervisor) share(c *client, request wire.Request) (reply wire.Reply, err error) {
	if request.Target != "" {
		var named store.Checkpoint
		named, err = s.life.current().Checkpoint(request.Target)
		reply.Name = named.Layer
	} else {
		defer s.tidy()
		reply, err = s.withSandbox(s.takeUnnamed)(c, request)
	}
	for _, id := range request.Sessions {
		if err == nil {
			err = s.folder.Layers().Share(reply.Name, store.Folder{Home: s.folder.Home, ID: id}.Layers())
		}
	}
	reply.Secrets = s.secrets.Export()
	return reply, err
}

func (s *supervisor) takeUnnamed(c *client, box *sandbox, _ wire.Request) (reply wire.Reply, err error) {
	if reply.Name, _, err = s.takeLayer(c.ctx, box); err == nil && reply.Name != s.life.current().Last {
		err = s.life.update(func(r *store.Record) { r.Last = reply.Name })
	}
	return reply, err
}
