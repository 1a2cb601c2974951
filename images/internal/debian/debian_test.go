package debian

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseRelease(t *testing.T) {
	for text, want := range map[string]Release{
		"ID=debian\nVERSION_CODENAME=bookworm\n":              Stock(),
		"ID=\"debian\"\r\nVERSION_CODENAME=trixie\r\n":        {"Debian", "trixie"},
		"ID=debian\nVERSION_CODENAME=../bookworm\n":           {},
		"ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble\n": {},
	} {
		if got, ok := parseRelease(text); got != want || ok != (want != Release{}) {
			t.Errorf("%q: got %v, %t", text, got, ok)
		}
	}
}

func TestClosureTakesTheFirstAlternativeThatThereIs(t *testing.T) {
	x := index{}
	x.add("Package: apt\nPre-Depends: libc (>= 2)\nDepends: virtual | gpgv:any | other,\n absent\n\nPackage: libc\nDepends: apt\n\n\nPackage: gpgv\n\nPackage: other", nil)
	var names []string
	for _, each := range x.closure("apt") {
		names = append(names, field(each.stanza, "Package"))
	}
	if !slices.Equal(names, []string{"apt", "libc", "gpgv"}) {
		t.Errorf("got %q", names)
	}
}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMergedStatusHasTheVersionWhoseFilesShow(t *testing.T) {
	stanza := func(name, version string) string { return "Package: " + name + "\nVersion: " + version + "\n\n" }
	const info = "var/lib/dpkg/info/"
	base := folderOf(t, map[string]string{statusFile: stanza("libc", "1"), info + "libc:amd64.list": "", triggersFile: "/a x\n"})
	r := folderOf(t, map[string]string{statusFile: stanza("libc", "2") + stanza("r", "1"), info + "libc:amd64.list": "", info + "r.list": ""})
	java := folderOf(t, map[string]string{statusFile: stanza("java", "1") + stanza("libc", "1"), info + "java.list": "", triggersFile: "/a x\n/b y\n"})
	upper := t.TempDir()
	check(t, MergeRecords([]string{java, t.TempDir(), r, base}, upper))
	status, err := Status([]string{upper, java})
	if check(t, err); string(status) != stanza("java", "1")+stanza("libc", "2")+stanza("r", "1") {
		t.Errorf("status:\n%s", status)
	}
	if triggers, _ := readIn(upper, triggersFile); string(triggers) != "/a x\n/b y\n" {
		t.Errorf("triggers:\n%s", triggers)
	}
}

func TestStatusOfAHostileLayer(t *testing.T) {
	outside := folderOf(t, map[string]string{statusFile: "of the host"})
	linked, fifo := t.TempDir(), folderOf(t, map[string]string{triggersFile: ""})
	check(t, os.Symlink(outside+"/var", linked+"/var"))
	check(t, unix.Mkfifo(filepath.Join(fifo, statusFile), 0o600))
	for _, layer := range []string{linked, fifo} {
		if status, _ := Status([]string{layer}); strings.Contains(string(status), "host") {
			t.Errorf("read %q", status)
		}
	}
}
