package debian

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hutch/hutch/internal/host"
)

// SandboxPackagesDir is PackagesDir for a sandbox, whose /dev takes no mount. Its layer keeps the empty folder.
const SandboxPackagesDir = "/var/cache/apt/hutch"

// PackagesDir is where Install finds the downloaded packages. It is under /dev, so that no layer keeps a trace of it.
const PackagesDir = "/dev/packages"

var (
	// Install is a script that installs the packages in the folder that is its argument.
	//go:embed install.sh
	Install string
	//go:embed enter.sh
	enter string
	//go:embed essential.sh
	essential string
)

// Bootstrap makes a minimal system with these packages, and then runs a script there. It works in dir, and returns the
// system's folder.
func (a *Apt) Bootstrap(ctx context.Context, dir string, packages []string, script string, log func(string)) (root string, err error) {
	root, empty := filepath.Join(dir, "upper"), filepath.Join(dir, "empty")
	first := filepath.Join(dir, "packages", "essential")
	if err := a.Download(ctx, append(a.index.essential(), "apt"), nil, first, log); err != nil {
		return "", err
	}
	if err := cmp.Or(unpack(ctx, first, root), os.Mkdir(empty, 0o755)); err != nil {
		return "", err
	}
	system := Chroot{Dir: dir, Lowers: []string{empty}}
	if err := system.enter(ctx, log, "sh", "-ec", essential, "essential", PackagesDir+"/essential"); err != nil {
		return "", err
	}
	status, err := Status([]string{root})
	if err != nil {
		return "", err
	}
	if err := a.Download(ctx, packages, status, filepath.Join(dir, "packages"), log); err != nil {
		return "", err
	}
	if err := system.Run(ctx, log); err != nil {
		return "", err
	}
	// The script sees the system's own /dev, and none of the mounts.
	return root, run(ctx, command{args: []string{"chroot", root, "/bin/sh", "-ec", script}, env: []string{searchPath}, log: log})
}

// Chroot is a step that changes a system on the host, with no sandbox. Its layers and its script must be trusted.
type Chroot struct {
	// Dir holds the folders "packages" and "upper", which receives the changes.
	Dir string
	// Lowers are the system's layers, top first.
	Lowers []string
	Env    []string
	Script string
}

// Run installs the packages, and then runs the script.
func (c Chroot) Run(ctx context.Context, log func(string)) error {
	return c.enter(ctx, log, "sh", "-ec", `sh -ec "$1" install "$0"; sh -ec "$2"`, PackagesDir, Install, c.Script)
}

func (c Chroot) enter(ctx context.Context, log func(string), argv ...string) error {
	// Short relative names keep the store's path, with any comma or colon in it, out of the mount's options.
	var names []string
	for i, lower := range c.Lowers {
		names = append(names, strconv.Itoa(i))
		if err := os.Symlink(lower, filepath.Join(c.Dir, names[i])); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	options := "lowerdir=" + strings.Join(names, ":") + ",upperdir=upper,workdir=work,redirect_dir=nofollow,metacopy=off,index=off"
	if host.Rootless() {
		options += ",userxattr"
	}
	args := []string{"sh", "-ec", enter, "enter", options, searchPath, "HOME=/tmp", "LANG=C.UTF-8"}
	args = append(append(args, c.Env...), argv...)
	return run(ctx, command{args: args, env: []string{searchPath}, dir: c.Dir, log: log})
}
