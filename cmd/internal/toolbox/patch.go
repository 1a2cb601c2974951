package toolbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/rootfs/workspace"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// patchPatience bounds the upkeep of --patch-dir, which waits for a step that another call is running.
const patchPatience = 25 * time.Second

type patchPart struct {
	// Patch is shortened if Truncated is set. Size and WorkspaceRef are of the whole.
	Patch        string   `json:"patch"`
	Truncated    bool     `json:"truncated,omitempty"`
	Size         int64    `json:"size"`
	WorkspaceRef string   `json:"workspace_ref,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
}

func (b *Box) getPatch(ctx context.Context, arguments sessionArguments) (Reply, error) {
	s, err := b.session(arguments.SessionID)
	if err != nil {
		return Reply{}, err
	}
	dir, err := os.MkdirTemp("", "hutch-patch")
	if err != nil {
		return Reply{}, err
	}
	defer os.RemoveAll(dir)
	var part patchPart
	name := filepath.Join(dir, s.ID()+".patch")
	if part.Warnings, err = b.writePatch(ctx, s, name); err != nil {
		return Reply{}, errors.New(strings.Replace(err.Error(), "no patch was written to "+name, "there is no patch", 1))
	}
	file, err := os.Open(name)
	if err != nil {
		return Reply{}, err
	}
	defer file.Close()
	hash := sha256.New()
	if part.Patch, part.Truncated, err = shortenPatch(io.TeeReader(file, hash), int(b.config.MaxText)); err == nil {
		part.Size, err = file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	text := sections{"No file under the working directory has changed."}
	if part.Size > 0 {
		text = sections{part.Patch}
		entry := workspace.Entry{ID: fmt.Sprintf("%x", hash.Sum(nil)), Size: part.Size, Name: filepath.Base(name), MIME: "text/x-diff"}
		if err := b.store(s, entry, file); err != nil {
			part.Warnings = append(part.Warnings, "the whole patch was not stored: "+err.Error())
		} else {
			part.WorkspaceRef, reply.Stored = entry.Ref(), []job.File{{Path: entry.Name, MIME: entry.MIME, Size: entry.Size, WorkspaceRef: entry.Ref()}}
		}
	}
	if part.Truncated {
		text.add("This is shortened, so it does not apply. The whole patch is the resource ", part.WorkspaceRef)
	}
	for _, warning := range part.Warnings {
		text.add("warning: ", warning)
	}
	reply.Text, reply.Structured = text.String(), part
	return reply, nil
}

// writePatch writes all that has changed under a session's working directory to a file of the host.
func (b *Box) writePatch(ctx context.Context, s *session.Session, name string) (warnings []string, err error) {
	options, collect := b.config.Options, b.config.Job.Collect
	options.Patch, collect.Paths = name, []string{}
	patching, err := session.Connect(ctx, s.ID(), options)
	if err != nil {
		return nil, err
	}
	defer patching.Close()
	result, err := patching.Changes(ctx, collect)
	return result.Warnings, err
}

// shortenPatch reads a patch to its end. It leaves out binary content, and past limit all but the names of the files.
func shortenPatch(patch io.Reader, limit int) (short string, truncated bool, err error) {
	var kept []byte
	var inBinary, full bool
	names, lines := 0, bufio.NewReaderSize(patch, limit)
	for atStart := true; !errors.Is(err, io.EOF); atStart = err == nil {
		var line []byte
		if line, err = lines.ReadSlice('\n'); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return "", false, err
		}
		isName := atStart && bytes.HasPrefix(line, []byte("diff --git "))
		if inBinary = inBinary && !isName; !full && !inBinary && (len(kept)+len(line) > limit || errors.Is(err, bufio.ErrBufferFull)) {
			kept, full = append(kept, "[the rest is left out, but for the names of its files]\n"...), true
		}
		switch {
		case full && isName:
			if names++; names <= mostFiles {
				kept = fmt.Appendf(kept, "%.300s\n", bytes.TrimSpace(line))
			}
		case full, inBinary:
		case string(line) == "GIT binary patch\n":
			kept, inBinary, truncated = append(kept, "[binary content is left out]\n"...), true, true
		default:
			kept = append(kept, line...)
		}
	}
	if names > mostFiles {
		kept = fmt.Appendf(kept, "[and %d more files]\n", names-mostFiles)
	}
	return strings.ToValidUTF8(string(kept), "\uFFFD"), truncated || full, nil
}

// store puts a file into the session's workspace.
func (b *Box) store(s *session.Session, entry workspace.Entry, content io.ReaderAt) error {
	if store := b.config.Job.Collect.Store; store != nil && !*store {
		return errors.New("the operator lets nothing be stored")
	}
	info, err := s.Info()
	if err != nil {
		return err
	}
	home, err := host.Home(b.config.Options.Home)
	if err != nil {
		return err
	}
	store, err := workspace.Open(home, cmp.Or(info.Workspace, job.Job{}.WithDefaults().Collect.Workspace))
	if err != nil {
		return err
	}
	batch, err := store.Begin()
	if err != nil {
		return err
	}
	defer batch.Close()
	batch.Add(entry, func(to *os.File) error {
		_, err := io.Copy(to, io.NewSectionReader(content, 0, entry.Size))
		return err
	})
	batch.Commit()
	return batch.Err(entry)
}

// keepingPatch has a tool bring its session's file in --patch-dir up to date before it answers.
func (b *Box) keepingPatch(tool Tool) Tool {
	call := tool.Call
	tool.Call = func(ctx context.Context, arguments []byte) Reply {
		reply := call(ctx, arguments)
		var named sessionArguments
		_ = json.Unmarshal(arguments, &named) // The call has reported what is malformed.
		if s, err := b.session(named.SessionID); err == nil {
			if err := b.keepPatch(ctx, s); err != nil {
				reply.warn(err.Error())
			}
		}
		return reply
	}
	return tool
}

// keepPatch finishes even when ctx has ended, since a cancelled call may have changed files too.
func (b *Box) keepPatch(ctx context.Context, s *session.Session) error {
	if b.config.PatchDir == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patchPatience)
	defer cancel()
	_, err := b.writePatch(ctx, s, filepath.Join(b.config.PatchDir, s.ID()+".patch"))
	switch {
	case err == nil, joberror.IsGone(err):
		return nil
	case ctx.Err() != nil:
		err = fmt.Errorf("the session was busy for %v", patchPatience)
	}
	err = fmt.Errorf("the user's patch of session %s is out of date: %w", s.ID(), err)
	cli.Notify("%v", err) // A client's log is where the user would look.
	return err
}
