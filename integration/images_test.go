package integration

import (
	"archive/tar"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

// host runs a program of the host in the test's working directory.
func (h *home) host(program string, args ...string) string {
	h.t.Helper()
	cmd := exec.Command(needProgram(h.t, program), args...)
	cmd.Dir, cmd.Env = h.Work, h.Env
	return succeed(h.t, cmd)
}

// accountProgram compiles testdata/account.c against musl.
func (h *home) accountProgram(flags ...string) []byte {
	h.t.Helper()
	source := h.write("account.c", mustRead(h.t, "testdata/account.c"))
	h.host("musl-gcc", append(flags, "-o", "account", source)...)
	return []byte(mustRead(h.t, h.Work+"/account"))
}

// foreignArchive writes an image that has one static program and nothing else, with a deletion in its second layer.
func (h *home) foreignArchive(name string) {
	h.t.Helper()
	l := testbed.Layout{}
	settings := fields{"config": fields{"Env": []string{"PATH=/app", "FLAVOUR=bare", "HOME=/root"}}}
	program := testbed.File{Name: "app/account", Content: h.accountProgram("-static")}
	h.write(name, string(l.Index(l.Image(settings, testbed.Tar(program, "app/gone=>app/account"), testbed.Tar("app/.wh.gone"))).Archive()))
}

func (h *home) expectForeignImage(name string) {
	h.t.Helper()
	h.run(fields{"image": name, "command": []string{"account"}}).
		expect(h.t, want{"stdout": "user /home/user /home/user bare\n", "changes": fields{"made": "added"}})
	h.run(fields{"image": name, "command": []string{"gone"}}).expect(h.t, want{"status": "failed", "exit_code": 127})
}

func TestImagesThatSkopeoWrote(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	h.foreignArchive("source.tar")
	for name, args := range map[string][]string{
		"layout":     {"oci:layout:tag"},
		"gzip.tar":   {"oci-archive:gzip.tar"},
		"zstd.tar":   {"--dest-compress-format", "zstd", "oci-archive:zstd.tar"},
		"docker.tar": {"docker-archive:docker.tar:example:tag"},
	} {
		h.host("skopeo", append([]string{"--insecure-policy", "copy", "oci-archive:source.tar"}, args...)...)
		h.must("image", "import", name, name)
		h.expectForeignImage(name)
	}
	h.host("zstd", "-q", "docker.tar")
	expectOutput(t, h.callWith(mustRead(t, h.Work+"/docker.tar.zst"), "image", "import", "-q", "--json", "piped", "-"), 0, h.must("image", "import", "--json", "piped", "docker.tar"))
}

func TestImagesThatHutchExportsAreReadByOthers(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	h.foreignArchive("source.tar")
	h.must("image", "import", "first", "source.tar")
	h.must("image", "export", "first", "exported.tar")
	h.host("skopeo", "--insecure-policy", "copy", "oci-archive:exported.tar", "oci:layout:tag")
	h.host("umoci", "unpack", "--rootless", "--image", "layout:tag", "bundle")
	if files := h.host("find", "bundle/rootfs", "-type", "f"); files != "bundle/rootfs/app/account\n" {
		t.Errorf("umoci unpacked %q", files)
	}
	h.must("image", "import", "second", "exported.tar")
	h.expectForeignImage("second")
}

func TestImageOfMuslFromARootTarball(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	loader := glob("/lib/ld-musl-*.so.1")[0]
	h.write("root.tar.gz", string(testbed.Gzip(testbed.Tar(
		testbed.File{Name: "bin/account", Content: h.accountProgram()}, testbed.File{Name: loader[1:], Content: []byte(mustRead(t, loader))},
		"etc/passwd=root:x:0:0:root:/root:/bin/ash\nother:x:1000:1000::/srv:/bin/ash\n",
	))))
	h.must("image", "import", "musl", "root.tar.gz")
	for _, run := range []runner{h.run, h.batchRunner()} {
		j := fields{"image": "musl", "command": []string{"account"}, "env": fields{"FLAVOUR": "musl"}}
		run(j).expect(t, want{"stdout": "user /home/user /home/user musl\n"})
		j["user"] = "root"
		run(j).expect(t, want{"stdout": "root /root /root musl\n"})
	}
}

func TestImagesThatAreBadLeaveNothing(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	layer := testbed.Tar("etc/", "etc/a=content", "etc/b=content")
	tampered, foreign := testbed.NewLayout(layer), testbed.Layout{}
	tampered[testbed.BlobPath(testbed.Gzip(layer))] = testbed.Gzip(testbed.Tar("etc/", "etc/a=CONTENT", "etc/b=content"))
	whole := testbed.NewLayout(layer).Archive()
	for says, archive := range map[string][]byte{
		"digest":         tampered.Archive(),
		"s390x":          foreign.Index(foreign.Image(fields{"architecture": "s390x"}, layer)).Archive(),
		"outside":        testbed.NewLayout(testbed.Tar("../../../../work/escaped=x")).Archive(),
		"truncated":      whole[:600],
		"no tar archive": []byte("FROM debian\n"),
	} {
		expectOutput(t, h.call("image", "import", "-q", "bad", h.write("bad.tar", string(archive))), 125, "", says)
	}
	h.write("good.tar", string(whole))
	for _, limit := range []string{"HUTCH_MAX_IMAGE_SIZE=10b", "HUTCH_MAX_IMAGE_ENTRIES=2"} {
		cmd := h.command("image", "import", "-q", "bad", "good.tar")
		cmd.Env = append(cmd.Env, limit)
		expectOutput(t, finish(t, cmd), 125, "", "raise $"+strings.Split(limit, "=")[0])
	}
	if left := append(glob(h.Dir+"/images/[lnmt]*/*"), glob(h.Work+"/escaped")...); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}

	device := tar.Header{Name: "etc/disk", Typeflag: tar.TypeBlock, Mode: 0o666, Devmajor: 254}
	if out := h.call("image", "import", "odd", h.write("odd.tar", string(testbed.NewLayout(layer, testbed.Tar(device)).Archive()))); !strings.Contains(out.stderr, "left out device nodes") {
		t.Errorf("got %+v", out)
	}
}

// newHomeWithBase returns a home whose own store has a copy of the base image.
func newHomeWithBase(t *testing.T) *home {
	t.Helper()
	archive := newHome(t, "base")
	archive.must("image", "export", "-q", "base", "base.tar")
	h := newEmptyHome(t)
	h.must("image", "import", "-q", "base", archive.Work+"/base.tar")
	return h
}

func TestImageInUseOutlivesItsName(t *testing.T) {
	t.Parallel()
	h := newHomeWithBase(t)
	id := h.session(baseSession...)
	running := h.spawn("exec", "--timeout", "none", "--", "sh", "-c", "echo begun; read line; id -un")
	running.line()
	h.must("image", "rm", "base")
	h.must("image", "prune")
	h.run(fields{"command": []string{"true"}}).expect(t, want{"status": "invalid_job", "reason": "image_missing", "message has": "hutch image build base"})
	check(t, running.stdin.Close())
	expectOutput(t, running.wait(), 0, "user\n")

	h.must("image", "prune")
	expectOutput(t, h.call("exec", "--session", id, "id", "-un"), 0, "user\n")
	h.must("session", "rm", id)
	h.must("image", "prune")
	if layers := glob(h.Dir + "/images/layers/*"); len(layers) > 0 {
		t.Errorf("still stored: %q", layers)
	}
}

func TestImageFromARecipeWithPackages(t *testing.T) {
	t.Parallel()
	h := newHomeWithBase(t)
	h.Env = append(h.Env, h.hostMirrors()...)
	h.must("image", "build", "-q", "app", "--file", h.write("app.json", `{"from": "base", "packages": ["jq"]}`))
	expectOutput(t, h.call("exec", "--image", "app", "--user", "root", "--", "sh", "-c", "jq -n 6*7; find /var/cache -name '*.deb'"), 0, "42\n")
}

func TestImageFromAUsersRecipe(t *testing.T) {
	t.Parallel()
	h := newHomeWithBase(t)
	h.write("recipe/app/greet", "#!/bin/sh\necho \"$GREETING $(cat /etc/built-by)\"\n")
	check(t, os.Chmod(h.Work+"/recipe/app/greet", 0o755))
	recipe := fields{
		"from": "base", "env": fields{"GREETING": "hello"}, "files": []fields{{"source": "app", "path": "/bin"}},
		"run": []string{"echo $(id -un) $(uname -n) >/etc/built-by", "rm /usr/bin/yes"},
	}
	build := func() output {
		return h.call("image", "build", "-q", "app", "--file", h.write("recipe/app.json", "\ufeff"+shown(recipe)+"\r\n"))
	}
	if first, second := build(), build(); first.code != 0 || !strings.Contains(second.stdout, "up to date") {
		t.Fatalf("the builds gave %+v and %+v", first, second)
	}
	expectImage := func() {
		expectOutput(t, h.call("exec", "--image", "app", "--", "sh", "-c", "greet; ! command -v yes"), 0, "hello root hutch\n")
	}
	expectImage()

	recipe["run"] = []string{"touch /half", "echo no luck; exit 7"}
	expectOutput(t, build(), 125, "", "exit 7", "no luck")
	expectImage()

	recipe["files"] = []fields{{"content": "", "path": "/usr/bin"}}
	expectOutput(t, build(), 125, "", "is a folder of the image")
}

func TestImageExportThatFailsKeepsTheEarlierArchive(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	check(t, os.Symlink(h.write("old.tar", "earlier"), h.Work+"/latest.tar"))
	expectOutput(t, finish(t, h.under("trap '' XFSZ; ulimit -f 100", "image", "export", "-q", "base", "latest.tar")), 125, "", "too large")
	wantContent(t, h.Work+"/old.tar", "earlier")
}
