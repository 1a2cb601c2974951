package testbed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// Home is a throwaway $HUTCH_HOME, with a working, a temporary and a user's folder beside it.
type Home struct {
	// Base holds the others. Its path is short, since that of a Unix socket below it may have 107 bytes.
	Base string
	// Dir is $HUTCH_HOME, Work the working directory of commands, and Temp their $TMPDIR.
	Dir, Work, Temp string
	Binary          string
	// Env is the whole environment of commands.
	Env []string
}

// NewHome makes a Home whose image store is empty.
func NewHome() (*Home, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	base, err := os.MkdirTemp("", "hutch-test-")
	if err != nil {
		return nil, err
	}
	h := &Home{Base: base, Dir: base + "/state", Work: base + "/work", Temp: base + "/tmp", Binary: binary}
	h.Env = []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=" + base + "/user", "TMPDIR=" + h.Temp, "HUTCH_HOME=" + h.Dir,
	}
	// An ordinary user finds their systemd, and so a cgroup, through this.
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		h.Env = append(h.Env, "XDG_RUNTIME_DIR="+dir)
	}
	for _, dir := range []string{h.Dir, h.Work, h.Temp, base + "/user"} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, errors.Join(err, h.Remove())
		}
	}
	return h, nil
}

// ShareImages makes the cached image store this home's own. What is then removed from it is gone for every home.
func (h *Home) ShareImages() error {
	cache, err := Cache()
	if err != nil {
		return err
	}
	store := filepath.Join(cache, "images")
	if err := os.MkdirAll(store, 0o700); err != nil {
		return err
	}
	return os.Symlink(store, filepath.Join(h.Dir, "images"))
}

// Command returns hutch with these arguments, set to run in this home.
func (h *Home) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, h.Binary, args...)
	cmd.Dir, cmd.Env = h.Work, append([]string(nil), h.Env...)
	cmd.WaitDelay = time.Minute // A process that wrongly keeps an output pipe must not hang the run.
	return cmd
}

// Remove deletes the home.
func (h *Home) Remove() error {
	err := os.RemoveAll(h.Base)
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		// Files that belong to subordinate ids can be removed only from a user namespace that maps them.
		return exec.CommandContext(context.Background(), "unshare", "--map-auto", "--map-root-user", "rm", "-rf", h.Base).Run()
	}
	return err
}

// ImageDigest returns the digest of a cached image. If there is none, the error says how to get it.
func ImageDigest(name string) (string, error) {
	digests, err := cachedImages()
	if err != nil {
		return "", err
	}
	if digests[name] == "" {
		return "", fmt.Errorf("image %q is not in the tests' cache: run \"make images\"", name)
	}
	return digests[name], nil
}

var cachedImages = sync.OnceValues(func() (_ map[string]string, err error) {
	h, err := NewHome()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, h.Remove()) }()
	if err := h.ShareImages(); err != nil {
		return nil, err
	}
	out, err := h.Command(context.Background(), "image", "ls", "--json").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("hutch image ls: %w: %s", err, out)
	}
	var images []struct{ Name, Digest string }
	if err := json.Unmarshal(out, &images); err != nil {
		return nil, fmt.Errorf("read the output of hutch image ls: %w", err)
	}
	digests := map[string]string{}
	for _, image := range images {
		digests[image.Name] = image.Digest
	}
	return digests, nil
})
