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
		"ID=debian\nVERSION_CODENAME=bookworm\n":              {"Debian", "bookworm"},
		"ID=debian\n":                                         {"Debian", "sid"},
		"ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble\n": {"Ubuntu", "noble"},
		"ID=linuxmint\r\nID_LIKE=\"ubuntu debian\"\r\nVERSION_CODENAME=wilma\r\nUBUNTU_CODENAME=noble\r\n": {"Ubuntu", "noble"},
		"ID=fedora\n": {},
	} {
		if got, ok := ParseRelease(text); got != want || ok != (want != Release{}) {
			t.Errorf("%q: got %v, %t", text, got, ok)
		}
	}
}

func TestSplitEntries(t *testing.T) {
	lines := splitEntries("# comment\r\ndeb [arch=amd64] file:/a x main\r\n\r\n  # deb file:/off x main\ndeb file:/b y main", false)
	if want := []string{"deb [arch=amd64] file:/a x main\n", "deb file:/b y main\n"}; !slices.Equal(lines, want) {
		t.Errorf("lines: %q", lines)
	}
	stanzas := splitEntries("Types: deb\n# comment\nSigned-By:\n KEY\n .\n MORE\n\n# alone\n\n\nTypes: deb-src", true)
	if want := []string{"Types: deb\nSigned-By:\n KEY\n .\n MORE\n", "Types: deb-src\n"}; !slices.Equal(stanzas, want) {
		t.Errorf("stanzas: %q", stanzas)
	}
}

func FuzzSplitEntries(f *testing.F) {
	f.Add("Types: deb\r\n# comment\nURIs: file:/a\n\nTypes: deb\n", true)
	f.Fuzz(func(t *testing.T, text string, stanzas bool) {
		for _, entry := range splitEntries(text, stanzas) {
			if again := splitEntries(entry, stanzas); len(again) != 1 || again[0] != entry {
				t.Errorf("the entry %q splits into %q", entry, again)
			}
		}
	})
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
