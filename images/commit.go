package images

import (
	"context"
	"fmt"
	"os"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/internal/host"
)

// Commit makes an image of a sandbox's files: its image with the changes in its overlay's upper dir, deletions included.
// The upper dir may hold anything, but nothing may write to it meanwhile. Sockets are left out.
func (s *Store) Commit(ctx context.Context, name string, parent *Image, upper *os.File) (digest string, err error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	digest, err = digestAndClose(s.make(ctx, name, &label{Source: "commit"}, func(d *draft) error {
		if err := d.inherit(parent); err != nil {
			return err
		}
		return d.addEntries(ctx, layer.Folder(ctx, upper, host.SandboxIDBase()))
	}))
	if err != nil {
		return "", fmt.Errorf("commit image %q: %w", name, err)
	}
	return digest, nil
}
