package integration

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// onOldKernel returns the same home with a hutch to which Linux calls itself 2.6, and which so maps no layers.
// "make test-hosts" has the real thing.
func (h *home) onOldKernel() *home {
	old, settings := h.in(h.t), *h.Home
	settings.Binary = h.write("old-kernel", "#!/bin/sh\nexec setarch --uname-2.6 '"+h.Binary+"' \"$@\"\n")
	check(h.t, os.Chmod(settings.Binary, 0o755))
	old.Home = &settings
	return old
}

func (h *home) shiftedLayers() []string { return glob(h.Dir + "/images/layers/*/shifted") }

// describeFiles prints all that a program can learn of the files in the image "varied".
const describeFiles = `cd /t; find . /usr/bin/passwd /usr/share/zoneinfo/Europe -printf '%p %y %m %U:%G %T@ %l\n' | sort
	find . -type f -printf '%p %n %s %b\n' -exec md5sum {} + | sort; ls /usr/bin/zip /etc/apt 2>&1; cat /proc/self/uid_map`

func TestWithoutIDMappedLayers(t *testing.T) {
	needRoot(t)
	if kernelBefore(5, 19) {
		unfit(t, "needs Linux 5.19, to compare both ways")
	}
	t.Parallel()
	h := newHomeWithBase(t)
	old := h.onOldKernel()
	id := h.session("--image", "base", "--user", "root", "--setup", `set -e; mkdir -p /t/a /t/shared; cd /t; echo x >a/x; ln a/x link; ln -s a/x symlink
		mkfifo fifo; truncate -s 8M sparse; echo end >>sparse; echo own >own; chown 70000:1000 own; chown -h 5:6 symlink; chmod 6750 own; chmod 1777 shared
		rm /usr/bin/zip; rm -r /etc/apt; mkdir /etc/apt; touch /etc/apt/only`)
	h.must("session", "commit", id, "varied")
	h.must("session", "rm", id)
	list := []string{"exec", "--image", "varied", "--user", "root", "--timeout", "none", "--", "sh", "-c", describeFiles}
	mapped := h.must(list...)
	if copies := h.shiftedLayers(); len(copies) > 0 || !strings.Contains(mapped, "./own f 6750 70000:1000") {
		t.Fatalf("with idmapped layers there were the copies %q, and the files\n%s", copies, mapped)
	}

	t.Run("a job that is killed leaves no half of a copy", func(t *testing.T) {
		cmd := old.command(list...)
		check(t, cmd.Start())
		eventually(t, "a copy is begun", func() bool { return len(glob(h.Dir+"/images/tmp/*/shifted/usr"))+len(h.shiftedLayers()) > 1 })
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})

	t.Run("jobs that start together see the same files as on a new kernel", func(t *testing.T) {
		for _, job := range []*spawned{old.in(t).spawn(list...), old.in(t).spawn(list...), old.in(t).spawn(list...)} {
			expectOutput(t, job.wait(), 0, mapped)
		}
		if copies := h.shiftedLayers(); len(copies) != 2 {
			t.Errorf("two layers have the copies %q", copies)
		}
		for _, dir := range h.shiftedLayers() {
			check(t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
				if err == nil && info.Mode()&os.ModeCharDevice == 0 && info.Sys().(*syscall.Stat_t).Uid < 2_000_000_000 {
					t.Errorf("%s belongs to an account of the host", path)
				}
				return err
			}))
		}
	})

	t.Run("a session and its checkpoints pass between kernels", func(t *testing.T) {
		h, old := h.in(t), old.in(t)
		id := old.session("--image", "varied", "--user", "root", "--workdir", "/t")
		old.cell(id, rename+"rename a c; echo old >>own").expect(t, want{"changes": fields{"a/x": "deleted", "c/x": "added", "own": "modified"}})
		old.must("session", "checkpoint", id, "first")
		h.killSupervisor(id)
		h.cell(id, "echo new >>own; cat c/x own").expect(t, want{"stdout": "x\nown\nold\nnew\n", "changes": fields{"own": "modified"}})
		h.killSupervisor(id)
		old.cell(id, "cat own").expect(t, want{"stdout": "own\nold\nnew\n", "changes": fields{}})
		old.must("session", "rollback", id, "first")
		old.cell(id, "cat c/x own; stat -c %u own").expect(t, want{"stdout": "x\nown\nold\n70000\n"})

		h.must("image", "prune")
		old.cell(id, "cat link; id -un").expect(t, want{"stdout": "x\nroot\n"})
		if copies := h.shiftedLayers(); len(copies) != 2 {
			t.Errorf("prune left only %q of the copies in use", copies)
		}
	})

	t.Run("prune frees the copies only on a new kernel", func(t *testing.T) {
		old.in(t).must("image", "prune")
		kept := h.shiftedLayers()
		eventually(t, "the copies are gone", func() bool { h.in(t).must("image", "prune"); return len(h.shiftedLayers()) == 0 })
		if len(kept) != 2 {
			t.Errorf("on the old kernel prune left only %q", kept)
		}
		expectOutput(t, h.in(t).call(list...), 0, mapped)
	})
}

// Before Linux 5.12 each mount of a tree has to be restricted by itself.
func TestIsolationOfAMountInsideAMount(t *testing.T) {
	needRoot(t)
	t.Parallel()
	h := newHome(t, "base")
	h.write("shared/inner mount/hidden", "")
	const prepare = `mount -t tmpfs -o noexec,mode=777 tmpfs "shared/inner mount"; echo inside >"shared/inner mount/file"; exec "$@"`
	cmd := h.command("exec", "--timeout", "none", "--mount", "shared:/ro", "--mount", "shared/inner mount/file:/file", "--", "sh", "-c",
		`cat /ro/*/* /file; grep -E ' /(ro/|file)' /proc/self/mountinfo | cut -d' ' -f6 | cut -d, -f1-4`)
	expectOutput(t, finish(t, wrapped(t, cmd, "unshare", "--mount", "sh", "-ec", prepare, "sh")), 0,
		"inside\ninside\n"+strings.Repeat("ro,nosuid,nodev,noexec\n", 2))
}
