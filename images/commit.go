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
// merged is the overlay itself. With no name, the image lasts until the next prune.
func (s *Store) Commit(ctx context.Context, name string, parent *Image, upper, merged *os.File) (digest string, err error) {
	if err := CheckName(name); err != nil && name != "" {
		return "", err
	}
	digest, err = digestAndClose(s.make(ctx, name, &label{Source: "commit"}, func(d *draft) error {
		if err := d.inherit(parent); err != nil {
			return err
		}
		return d.addEntries(ctx, layer.Upper(ctx, upper, merged, host.SandboxIDBase()))
	}))
	if err != nil {
		return "", fmt.Errorf("commit image %q: %w", name, err)
	}
	return digest, nil
}
