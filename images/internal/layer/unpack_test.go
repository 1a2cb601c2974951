package layer

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/testbed"
)

func TestLayersStackAsOCISays(t *testing.T) {
	for name, c := range map[string]struct{ layers, want string }{
		"a whiteout deletes a tree":            {"a/ a/b/ a/b/c=1 d=2 | .wh.a", "d=2"},
		"a whiteout spares its own layer":      {"a=1 | a=2 .wh.a", "a=2"},
		"a folder deleted and made again":      {"a/ a/old=1 | a/ a/new=2 .wh.a", "a/ a/new=2"},
		"a whiteout of nothing is not listed":  {"a=1 | new/ new/.wh.x", "a=1 new/"},
		"an opaque mark after its siblings":    {"a/ a/b/ a/b/old=1 | a/ a/b/ a/b/new=2 a/.wh..wh..opq", "a/ a/b/ a/b/new=2"},
		"a whiteout below an opaque folder":    {"a/ a/x=1 | a/.wh.x a/.wh..wh..opq", "a/"},
		"an opaque root":                       {"a/ a/old=1 b=1 | a/new=2 .wh..wh..opq", "a/ a/new=2"},
		"a file over a folder and back":        {"a/ a/old=1 | a=2 | a/ a/new=3", "a/ a/new=3"},
		"the last entry of a name counts":      {"a/ a/x=1 a=2 b=1 b/ c=1 c=2", "a=2 b/ c=2"},
		"a hard link into a lower layer":       {"d/ d/a=1 | b=>d/a | .wh.d", "b=1"},
		"a hard link keeps the old content":    {"a=1 b=>a | a=2", "a=2 b=1"},
		"a hard link to a symlink":             {"a->/x b=>a", "a->/x b->/x"},
		"a path through a link of a lower one": {"usr/ usr/lib/ lib->usr/lib | lib/x=1", "lib->usr/lib usr/ usr/lib/ usr/lib/x=1"},
		"a deleted link is not followed":       {"d/ l->d | .wh.l l/x=1", "d/ l/ l/x=1"},
		"names as tools write them":            {"./ ./a/ /a/b=1 a//c=2 a/../d=3", "a/ a/b=1 a/c=2 d=3"},
		"the bookkeeping of AUFS":              {".wh..wh.aufs .wh..wh.plnk/ a=1", "a=1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			for entries := range strings.SplitSeq(c.layers, "|") {
				check(t, s.add(tarOf(entries)))
			}
			s.expect(strings.Fields(c.want)...)
		})
	}
}

func TestBadEntriesAreRefused(t *testing.T) {
	for entries, want := range map[string]string{
		"../x=1":                  "outside the image's root",
		"a/../../x=1":             "outside the image's root",
		"x=>../secret":            "outside the image's root",
		"x=>missing":              "no file of the image",
		"d/ x=>d":                 "no file of the image",
		"f=1 f/x=2":               "as a folder",
		"a->b b->a a/x=1":         "too many levels",
		"d/.wh...":                "names no file",
		".wh.d/x=1":               "inside a whiteout",
		".=1":                     "root is no folder",
		strings.Repeat("a/", 3e3): "longer than",
	} {
		if err := newStack(t).add(tarOf(entries)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", entries, err, want)
		}
	}
	if err := newStack(t).add(testbed.Tar(tar.Header{Name: "x", Typeflag: typeWhiteout})); err == nil {
		t.Error("a tar used one of the package's own types")
	}
}

func TestLinksStayInsideTheImage(t *testing.T) {
	outside := t.TempDir()
	check(t, os.WriteFile(outside+"/kept", []byte("1"), 0o600))
	for _, layers := range []string{
		"l->OUT l/kept=2 l/new=2", "l->OUT | l/kept=2 l/.wh.kept", "l->../../../../../../..OUT l/kept=2", "l->OUT/kept l=2",
		"l->OUT l/", "l->OUT l/.wh..wh..opq", "d/ d/x=1 d->OUT d/kept=2", "l->OUT h=>l/kept", "l->OUT/kept h=>l h=2",
	} {
		s := newStack(t)
		for entries := range strings.SplitSeq(strings.ReplaceAll(layers, "OUT", outside), "|") {
			_ = s.add(tarOf(entries)) // Refusing is as good as confining.
		}
		var stat unix.Stat_t
		check(t, unix.Stat(outside+"/kept", &stat))
		if got, _ := list(outside); !slices.Equal(got, []string{"kept=1"}) || stat.Nlink != 1 || stat.Mode&0o777 != 0o600 {
			t.Fatalf("%s: the folder outside now holds %q, with mode %o and %d links", layers, got, stat.Mode, stat.Nlink)
		}
	}
}

func TestDevicesAndOverlayAttributesAreNeutralised(t *testing.T) {
	s := newStack(t, tarOf("d/ d/kept=1 hidden=1"), testbed.Tar(
		tar.Header{Name: "disk", Typeflag: tar.TypeBlock, Devmajor: 8, Mode: 0o666},
		tar.Header{Name: "hidden", Typeflag: tar.TypeChar},
		tar.Header{Name: "d/", Typeflag: tar.TypeDir, Mode: 0o755, Uid: 2_100_000_000, PAXRecords: map[string]string{
			xattrRecord + "trusted.overlay.opaque": "y", xattrRecord + "user.overlay.redirect": "/x", xattrRecord + "user.note": "kept",
		}},
	))
	s.expect("d/", "d/kept=1", "hidden=1")
	names := make([]byte, 200)
	n, err := unix.Listxattr(s.layers[0]+"/d", names)
	if check(t, err); string(names[:n]) != "user.note\x00" || s.stat("d").Uid != nobody || len(s.notes) != 5 {
		t.Errorf("attributes %q, owner %d, notes %q", names[:n], s.stat("d").Uid, s.notes)
	}
}

func TestAttributesAreKept(t *testing.T) {
	modified := time.Unix(1e9, 123)
	s := newStack(t,
		testbed.Tar(tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777, Uid: 7, ModTime: modified, Format: tar.FormatPAX}),
		testbed.Tar(tar.Header{Name: "tmp/su", Mode: 0o4711, Uid: 5, Gid: 6, ModTime: modified, Format: tar.FormatPAX}))
	if dir := s.stat("tmp"); dir.Mode&0o7777 != 0o1777 || dir.Uid != 7 || dir.Mtim.Nano() != modified.UnixNano() {
		t.Errorf("a folder that the layer does not list lost its attributes: %+v", dir)
	}
	if file := s.stat("tmp/su"); file.Mode&0o7777 != 0o4711 || file.Uid != 5 || file.Gid != 6 || file.Mtim.Nano() != modified.UnixNano() {
		t.Errorf("a file lost its attributes: %+v", file)
	}
}

func TestBudgetStopsBeforeContentIsRead(t *testing.T) {
	if err := newStack(t).add(testbed.Tar(tar.Header{Name: "huge", Size: 1 << 40})); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a huge file: %v", err)
	}
	s := newStack(t)
	s.budget.Entries = 10
	if err := s.add(tarOf(strings.Repeat("d/", 11) + "f")); !errors.Is(err, ErrTooManyEntries) {
		t.Errorf("folders that are only implied: %v", err)
	}
}

func TestExtendedAttributesAreBounded(t *testing.T) {
	records := map[string]string{xattrRecord + "other.large": strings.Repeat("x", 1<<20)}
	entries := func(kind byte) Source {
		return func(visit Visitor) (err error) {
			for i := 0; i < 70 && err == nil; i++ {
				err = visit(&tar.Header{Name: strconv.Itoa(i), Typeflag: kind, PAXRecords: records}, strings.NewReader(""))
			}
			return err
		}
	}
	if err := newStack(t).addFrom(entries(tar.TypeReg)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("those of files, past the image's size: %v", err)
	}
	s := newStack(t)
	s.budget.Bytes = 1 << 30
	if err := s.addFrom(entries(tar.TypeDir)); err == nil || !strings.Contains(err.Error(), "pass 64 MiB") {
		t.Errorf("those of folders, which wait in memory: %v", err)
	}
}

func TestFileThatEndsEarlyIsAnError(t *testing.T) {
	whole := tarOf("f=" + strings.Repeat("x", 2000))
	if err := newStack(t).add(whole[:1024]); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestSparseFileStaysSparse(t *testing.T) {
	content := strings.Repeat("\x00", 8<<20) + "middle" + strings.Repeat("\x00", 8<<20)
	s := newStack(t, testbed.Tar("f="+content))
	got, err := os.ReadFile(filepath.Join(s.layers[0], "f"))
	if check(t, err); string(got) != content || s.stat("f").Blocks*512 > 1<<20 {
		t.Errorf("%d bytes in %d blocks", len(got), s.stat("f").Blocks)
	}
}

func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{"a/ a/b=1 c=>a/b", "up/x=1 up/.wh.kept", "l->.. l/kept=2 h=>l/kept", "d/.wh..wh..opq d/e/f=1 .wh.d", "d->up d/ d/kept=2"} {
		f.Add(tarOf(seed))
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		s := newStack(t, tarOf("d/ d/e/ d/e/f=1 up->.."))
		check(t, os.WriteFile(s.dir+"/kept", []byte("1"), 0o600))
		outside := func() []string {
			entries, _ := list(s.dir)
			return slices.DeleteFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, "1/") })
		}
		before := outside()
		s.budget = Budget{Bytes: 1 << 20, Entries: 200}
		if s.add(archive) == nil {
			_, err := Digest(s.source(s.layers[0]))
			check(t, err)
		}
		if after := outside(); !slices.Equal(before, after) {
			t.Fatalf("outside the layer, %q became %q", before, after)
		}
	})
}
