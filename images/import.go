package images

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/images/internal/oci"
)

// tarOverhead is a generous size of one entry's headers and padding.
const tarOverhead = 4 << 10

// Import adds the image in a file or folder: an OCI layout or archive, the output of "docker save", or a tarball of a
// root file system. The file may be a pipe, and compressed. If it holds several images, ref chooses.
func (s *Store) Import(ctx context.Context, name string, file *os.File, ref string) (digest string, err error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	about := label{Source: "import " + filepath.Base(file.Name())}
	digest, err = digestAndClose(s.make(ctx, name, &about, func(d *draft) error {
		image, err := d.open(ctx, name, file, ref)
		if err != nil {
			return err
		}
		return d.addForeign(ctx, name, image, true)
	}))
	if err != nil {
		return "", fmt.Errorf("import %s: %w", file.Name(), err)
	}
	return digest, nil
}

// Pull adds an image from a registry, for the host's platform. It downloads only the layers that the store lacks.
// Registries need TLS, unless they are on loopback or a private network, or plainHTTP is set.
func (s *Store) Pull(ctx context.Context, name, reference string, plainHTTP bool) (digest string, err error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	var about label
	digest, err = digestAndClose(s.make(ctx, name, &about, func(d *draft) error {
		s.Report(Progress{Stage: name + ": looking up " + reference})
		image, err := oci.OpenRegistry(ctx, reference, plainHTTP)
		if err != nil {
			return err
		}
		tagged, _, _ := strings.Cut(reference, "@")
		about.Source = "pull " + tagged + "@" + image.Digest
		return d.addForeign(ctx, name, image, false)
	}))
	if err != nil {
		return "", fmt.Errorf("pull %.300s: %w", reference, err)
	}
	return digest, nil
}

func (d *draft) open(ctx context.Context, name string, file *os.File, ref string) (*oci.Image, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return oci.OpenFolder(file.Name(), ref)
	}
	d.store.Report(Progress{Stage: name + ": reading " + file.Name()})
	archive := oci.Archive{Stream: oci.Interruptible(ctx, file), Most: d.longestTar()}
	if info.Mode().IsRegular() {
		archive.Seekable = file
	}
	if archive.Spool, err = d.tempFile(); err != nil {
		return nil, err
	}
	return archive.Open(ref)
}

// longestTar bounds a stream, which can hold much that is no file's content.
func (d *draft) longestTar() int64 {
	return int64(min(float64(d.budget.Bytes)+float64(d.budget.Entries+3)*tarOverhead, math.MaxInt64/2))
}

// addForeign takes over an image. A local one is read to its end even where the store has its layers, so that damage shows.
func (d *draft) addForeign(ctx context.Context, name string, image *oci.Image, local bool) error {
	settings := image.Config
	d.manifest = manifest{Entrypoint: settings.Entrypoint, Cmd: settings.Cmd, WorkingDir: settings.WorkingDir, User: settings.User, Labels: settings.Labels}
	d.manifest.setEnv(settings.Env)
	for i, foreign := range image.Layers {
		part := fmt.Sprintf("layer %d of %d", i+1, len(image.Layers))
		err := d.addForeignLayer(ctx, name+": "+part, foreign, local)
		if err != nil && foreign.TarDigest != "" {
			return fmt.Errorf("%s: %w", part, err)
		} else if err != nil {
			return err
		}
	}
	if image.Layers[0].TarDigest == "" {
		return oci.CheckPrograms(d.roots()[0])
	}
	return nil
}

func (d *draft) addForeignLayer(ctx context.Context, stage string, foreign oci.Layer, local bool) error {
	most := d.longestTar()
	progress := func(done int64) error {
		d.store.Report(Progress{Stage: stage, Done: done, Total: foreign.Size})
		return context.Cause(ctx)
	}
	if foreign.TarDigest != "" {
		found, err := d.reuse(d.manifest.nextID(foreign.TarDigest))
		if found && err == nil && local {
			_, err = foreign.Read(most, progress, func(io.Reader) error { return nil })
		}
		if found || err != nil {
			return err
		}
	}
	return d.add(func(target layer.Target) (usage layer.Usage, digest string, err error) {
		digest, err = foreign.Read(most, progress, func(stream io.Reader) (err error) {
			usage, err = layer.Unpack(ctx, layer.Tar(stream), target)
			return err
		})
		return usage, digest, err
	})
}
