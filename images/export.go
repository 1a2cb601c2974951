package images

import (
	"context"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/images/internal/oci"
)

// Export writes an image as an OCI archive, which "docker load" reads too. The same image always gives the same bytes.
func (s *Store) Export(ctx context.Context, image *Image, archive io.Writer) error {
	work, err := s.newScratch()
	if err != nil {
		return s.explain(err)
	}
	defer func() { _ = work.remove() }() // Or the next command sweeps it.
	spool, err := work.tempFile()
	if err != nil {
		return s.explain(err)
	}
	writer := oci.NewWriter(archive, spool)
	for i, root := range slices.Backward(image.Layers) {
		s.Report(Progress{Stage: fmt.Sprintf("%s: layer %d of %d", image.Name, len(image.Layers)-i, len(image.Layers))})
		if err := writer.AddLayer(func(tar io.Writer) error { return layer.WriteTar(tar, folder(ctx, root)) }); err != nil {
			return fmt.Errorf("export image %q: %w", image.Name, err)
		}
	}
	m := image.manifest
	return writer.Finish(image.Name, v1.Config{
		Env: m.Env, Entrypoint: m.Entrypoint, Cmd: m.Cmd, WorkingDir: m.WorkingDir, User: m.User, Labels: m.Labels,
	})
}
