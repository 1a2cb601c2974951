package debian

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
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
)

// ErrNoMmdebstrap is the error of a host that lacks the program.
var ErrNoMmdebstrap = errors.New(`mmdebstrap is not installed: run "apt-get install mmdebstrap"`)

// Bootstrap makes a minimal system in root, which must not exist. It then runs a script there.
func (a *Apt) Bootstrap(ctx context.Context, root string, packages []string, script string, log func(string)) error {
	program, err := exec.LookPath("mmdebstrap")
	if err != nil {
		return ErrNoMmdebstrap
	}
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	if err := own(root); err != nil {
		return err
	}
	args := []string{
		program, "--verbose", "--mode=root", "--format=directory", "--variant=apt", "--include=" + strings.Join(packages, ","),
		"--aptopt=" + a.path("access.conf"), `--aptopt=APT::Sandbox::User "root"`, "--dpkgopt=force-unsafe-io",
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-include=/usr/share/doc/*/copyright",
		"--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-include=/usr/share/man/man[1-9]",
		"--dpkgopt=path-exclude=/usr/share/info/*", "--dpkgopt=path-exclude=/usr/share/locale/*/*",
		a.release.Codename, root,
	}
	sources, err := os.ReadDir(a.path("sources"))
	if err != nil {
		return err
	}
	for _, source := range sources {
		args = append(args, a.path("sources", source.Name()))
	}
	if err := run(ctx, command{args: args, env: networkEnv(), log: log}); err != nil {
		return fmt.Errorf("mmdebstrap: %w", err)
	}
	return run(ctx, command{args: []string{"chroot", root, "sh", "-ec", script}, env: []string{searchPath}, offline: true, log: log})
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
	// Short relative names keep the store's path, with any comma or colon in it, out of the mount's options.
	var names []string
	for i, lower := range c.Lowers {
		names = append(names, strconv.Itoa(i))
		if err := os.Symlink(lower, filepath.Join(c.Dir, names[i])); err != nil {
			return err
		}
	}
	options := "lowerdir=" + strings.Join(names, ":") + ",upperdir=upper,workdir=work,redirect_dir=nofollow,metacopy=off,index=off"
	if host.Rootless() {
		options += ",userxattr"
	}
	args := []string{"sh", "-ec", enter, "enter", options, searchPath, "HOME=/tmp", "LANG=C.UTF-8"}
	args = append(append(args, c.Env...), "sh", "-ec", `sh -ec "$1" install "$0"; sh -ec "$2"`, PackagesDir, Install, c.Script)
	return run(ctx, command{args: args, env: []string{searchPath}, dir: c.Dir, offline: true, log: log})
}
