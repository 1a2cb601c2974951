package toolbox

import (
	"context"
	"fmt"
	"io"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/rootfs/workspace"
	"github.com/hutch/hutch/runtime/job"
)

// ReadStored returns the content of one of a Reply's Stored files.
func (b *Box) ReadStored(ctx context.Context, file job.File) ([]byte, error) {
	if file.Size > int64(b.config.MaxRead) {
		return nil, fmt.Errorf("the file has %d bytes, and a reply holds %v (--max-read): \"hutch workspace cat '%s'\" prints it",
			file.Size, b.config.MaxRead, file.WorkspaceRef)
	}
	home, err := host.Home(b.config.Options.Home)
	if err != nil {
		return nil, err
	}
	name := b.config.Job.WithDefaults().Collect.Workspace
	content, err := readFrom(ctx, home, name, file.WorkspaceRef)
	if err == nil || b.config.Job.Collect.Workspace != "" {
		return content, err
	}
	// The policy may have chosen another workspace. A reference stands for the same content in each.
	names, _ := workspace.Names(home)
	for _, name := range names {
		if content, err := readFrom(ctx, home, name, file.WorkspaceRef); err == nil {
			return content, nil
		}
	}
	return nil, err
}

func readFrom(ctx context.Context, home, name, ref string) ([]byte, error) {
	store, err := workspace.Open(home, name)
	if err != nil {
		return nil, err
	}
	file, err := store.Read(ctx, ref)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
