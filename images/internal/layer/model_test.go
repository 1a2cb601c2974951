package layer

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// model is an image as the OCI specification has it: each path with the end of its entry, "/" or "=content".
type model map[string]string

func (m model) remove(prefix string) {
	maps.DeleteFunc(m, func(name, _ string) bool { return strings.HasPrefix(name+"/", prefix) })
}

func (m model) entries() (entries []string) {
	for name, end := range m {
		entries = append(entries, name+end)
	}
	return entries
}

func randomPath(random *rand.Rand) string {
	parts := make([]string, 1+random.IntN(3))
	for i := range parts {
		parts[i] = string(rune('a' + random.IntN(3)))
	}
	return path.Join(parts...)
}

// change applies a random layer, and returns its entries. Its whiteouts stand anywhere, though they apply first.
func (m model) change(random *rand.Rand) string {
	var entries, whiteouts []string
	for range random.IntN(3) {
		name := randomPath(random)
		switch dir, base := path.Split(name); {
		case m[name] == "/" && random.IntN(2) == 0:
			m.remove(name + "/")
			m[name], whiteouts = "/", append(whiteouts, name+"/.wh..wh..opq")
		case m[name] != "":
			m.remove(name + "/")
			whiteouts = append(whiteouts, dir+".wh."+base)
		}
	}
	for range random.IntN(8) {
		name, end := randomPath(random), fmt.Sprint("=", random.Uint32())
		blocked := slices.ContainsFunc(whiteouts, func(w string) bool { return strings.HasPrefix(w, name+"/") })
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			blocked = blocked || strings.HasPrefix(m[dir], "=")
		}
		if blocked {
			continue
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			m[dir] = "/"
		}
		m.remove(name + "/")
		m[name], entries = end, append(entries, name+end)
	}
	for _, whiteout := range whiteouts {
		entries = slices.Insert(entries, random.IntN(len(entries)+1), whiteout)
	}
	return strings.Join(entries, " ")
}

func TestRandomImagesSurviveUnpackingExportAndFlattening(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, want := rand.New(rand.NewPCG(seed, 1)), model{}
			s, exported := newStack(t), newStack(t)
			for range 6 {
				entries := want.change(random)
				t.Log(entries)
				check(t, s.add(tarOf(entries)))
				var archive bytes.Buffer
				check(t, WriteTar(&archive, s.source(s.layers[0])))
				check(t, exported.add(archive.Bytes()))
			}
			s.expect(want.entries()...)
			exported.expect(want.entries()...)

			flat := s.target()
			_, err := Flatten(context.Background(), flat)
			check(t, err)
			s.layers = []string{flat.Dir}
			s.expect(want.entries()...)
		})
	}
}

func TestUpperDirMayHoldAnything(t *testing.T) {
	upper := t.TempDir()
	s := newStack(t, tarOf("x=kept socket=old"))
	check(t, os.WriteFile(upper+"/.wh.x", []byte("no whiteout"), 0))
	check(t, os.Symlink("/etc", upper+"/link"))
	check(t, unix.Mkfifo(upper+"/fifo", 0o600))
	check(t, unix.Mknod(upper+"/socket", unix.S_IFSOCK, 0))
	check(t, s.addFrom(s.source(upper)))
	s.expect(".wh.x=no whiteout", "fifo p---------", "link->/etc", "x=kept")

	_, err := Digest(s.source(s.layers[0]))
	check(t, err)
	if err := WriteTar(new(bytes.Buffer), s.source(s.layers[0])); err == nil || !strings.Contains(err.Error(), "would be a deletion") {
		t.Errorf("a file named like a whiteout was exported: %v", err)
	}
}
