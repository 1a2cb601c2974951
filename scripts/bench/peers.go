package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hutch/hutch/internal/testbed"
)

const (
	// peerWorkdir is where a peer sees the lab's Work folder.
	peerWorkdir = "/home/user"
	peerUser    = 1000
	defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// peers runs programs in the files of one of hutch's images, without hutch.
type peers struct {
	lab *lab
	// root is a plain copy of the image, so that no peer pays for an overlay.
	root string
	env  []string
}

// peers returns the other ways to run a program of an image. Each has Work as its working directory.
func (l *lab) peers(image string) (*peers, error) {
	bundle, err := l.unpacked(image)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(bundle, "config.json"))
	if err != nil {
		return nil, err
	}
	var spec specs.Spec
	if err := json.Unmarshal(data, &spec); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(spec.Process.Env, func(v string) bool { return strings.HasPrefix(v, "HOME=") })
	p := &peers{lab: l, root: filepath.Join(bundle, "rootfs"), env: append(env, "HOME="+peerWorkdir)}
	if err := os.Chmod(l.Work, 0o777); err != nil {
		return nil, err
	}
	for target, source := range map[string]string{"/proc": "/proc", "/dev": "/dev", peerWorkdir: l.Work} {
		if err := os.MkdirAll(p.root+target, 0o755); err != nil {
			return nil, err
		}
		if err := syscall.Mount(source, p.root+target, "", syscall.MS_BIND|syscall.MS_REC, ""); err != nil {
			return nil, fmt.Errorf("mount %s in %s: %w", source, p.root, err)
		}
		l.atEnd(func() error { return syscall.Unmount(p.root+target, syscall.MNT_DETACH) })
	}
	return p, nil
}

// unpacked returns an OCI bundle of the image, which umoci makes once for each digest.
func (l *lab) unpacked(image string) (string, error) {
	digest, err := testbed.ImageDigest(image)
	if err != nil {
		return "", err
	}
	cache, err := testbed.Cache()
	if err != nil {
		return "", err
	}
	bundle := filepath.Join(cache, "bench", image, strings.TrimPrefix(digest, "sha256:"))
	if _, err := os.Stat(bundle); !errors.Is(err, os.ErrNotExist) {
		return bundle, err
	}
	const unpack = `rm -rf "$2"; mkdir -p "$2/oci"; cd "$2"; tar -xf "$1" -C oci; rm "$1"
		umoci unpack --image "oci:$(umoci ls --layout oci | head -n 1)" new; rm -r oci; mv new "$3"`
	archive := filepath.Join(l.Temp, "image.tar")
	_, err = measure(l.hutch("image", "export", image, archive), l.host("sh", "-ec", unpack, "sh", archive, filepath.Dir(bundle), bundle))
	return bundle, err
}

// noSandbox runs the program straight on the host's kernel, with only its root changed.
func (p *peers) noSandbox(argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.lab.ctx, p.lookPath(argv[0]), argv[1:]...)
	cmd.Dir, cmd.Env = peerWorkdir, slices.Clone(p.env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: p.root}
	return cmd
}

func (p *peers) lookPath(program string) string {
	if strings.Contains(program, "/") {
		return program
	}
	var path string
	for _, variable := range p.env {
		if strings.HasPrefix(variable, "PATH=") {
			path = variable
		}
	}
	for _, dir := range filepath.SplitList(strings.TrimPrefix(cmp.Or(path, defaultPath), "PATH=")) {
		if _, err := os.Lstat(filepath.Join(p.root, dir, program)); err == nil {
			return filepath.Join(dir, program)
		}
	}
	return "/" + program
}

// bubblewrap runs the program in new namespaces, with no cgroup, overlay or seccomp filter.
func (p *peers) bubblewrap(argv ...string) *exec.Cmd {
	cmd := p.lab.host("bwrap", append([]string{
		"--unshare-all", "--die-with-parent", "--ro-bind", p.root, "/", "--proc", "/proc", "--dev", "/dev",
		"--tmpfs", "/tmp", "--chdir", peerWorkdir,
	}, argv...)...)
	cmd.Env = slices.Clone(p.env)
	return cmd
}
