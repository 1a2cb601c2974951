package oci

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/hutch/hutch/images/internal/layer"
	"github.com/hutch/hutch/internal/testbed"
)

type object = testbed.Object

var first, second = testbed.Tar("etc/", "etc/a=1"), testbed.Tar("b=2")

// read returns the digests of an archive's tars, having read them all.
func read(t testing.TB, content []byte, seekable bool, ref string) (digests string, err error) {
	spool, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer spool.Close()
	archive := Archive{Stream: bytes.NewReader(content), Spool: spool, Most: 16 << 20}
	if seekable {
		archive.Seekable = bytes.NewReader(content)
	}
	image, err := archive.Open(ref)
	if err != nil {
		return "", err
	}
	for _, each := range image.Layers {
		digest, err := each.Read(archive.Most, func(int64) error { return nil }, func(stream io.Reader) error {
			return layer.Tar(stream)(func(*tar.Header, io.Reader) error { return nil })
		})
		if err != nil {
			return "", err
		}
		if each.TarDigest != "" && digest != each.TarDigest {
			t.Fatalf("a layer passed as %s, but is %s", each.TarDigest, digest)
		}
		digests += digest
	}
	return digests, nil
}

func compressZstd(content []byte) []byte {
	encoder, _ := zstd.NewWriter(nil)
	return encoder.EncodeAll(content, nil)
}

// dockerSave writes the form of Docker before version 25. Its third layer repeats the first.
func dockerSave(lower []byte) []byte {
	config, _ := json.Marshal(object{"os": "linux", "architecture": runtime.GOARCH, "rootfs": object{
		"diff_ids": []string{testbed.Digest(first), testbed.Digest(second), testbed.Digest(first)},
	}})
	name := strings.TrimPrefix(testbed.Digest(config), "sha256:") + ".json"
	return testbed.Tar(
		testbed.File{Name: "1/layer.tar", Content: lower}, testbed.File{Name: "2/layer.tar", Content: compressZstd(second)},
		"3/layer.tar->../1/layer.tar", testbed.File{Name: name, Content: config},
		`manifest.json=[{"Config": "`+name+`", "RepoTags": ["tools:latest"], "Layers": ["1/layer.tar", "2/layer.tar", "3/layer.tar"]}]`)
}

func with(descriptor object, key string, value object) object {
	descriptor[key] = value
	return descriptor
}

func platform(os, architecture string) object { return object{"os": os, "architecture": architecture} }

func twoImages() []byte {
	l := testbed.Layout{}
	return l.Index(
		with(l.Image(nil, first), "annotations", object{refAnnotation: "one"}),
		with(l.Image(nil, second), "annotations", object{refAnnotation: "latest", nameAnnotation: "example.test/two:latest"})).Archive()
}

func TestEveryFormOfArchiveIsRead(t *testing.T) {
	both := testbed.Digest(first) + testbed.Digest(second)
	platforms, inFolder := testbed.Layout{}, testbed.Layout{}
	platforms.Index(platforms.Blob("index.v1+json", object{"schemaVersion": 2, "manifests": []object{
		with(testbed.Layout{}.Image(nil, second), "platform", platform("linux", "s390x")), // Its blobs were not saved.
		with(platforms.Image(nil, second), "platform", platform("unknown", "unknown")),
		with(platforms.Image(nil, first), "platform", platform("linux", runtime.GOARCH)),
	}}))
	for name, content := range testbed.NewLayout(first, second) {
		inFolder["./image/"+name] = content
	}
	application := testbed.Tar(`manifest.json={"name": "app"}`, "index.json={}", "run=x")
	for name, c := range map[string]struct {
		content   []byte
		ref, want string
	}{
		"OCI":                    {testbed.NewLayout(first, second).Archive(), "", both},
		"OCI in a folder":        {inFolder.Archive(), "", both},
		"several platforms":      {platforms.Archive(), "", testbed.Digest(first)},
		"several images":         {twoImages(), "two", testbed.Digest(second)},
		"docker save":            {dockerSave(first), "tools", both + testbed.Digest(first)},
		"a root":                 {first, "", testbed.Digest(first)},
		"a root with a manifest": {application, "", testbed.Digest(application)},
	} {
		for form, content := range map[string][]byte{"plain": c.content, "gzip": testbed.Gzip(c.content), "zstd": compressZstd(c.content)} {
			for _, seekable := range []bool{true, false} {
				if got, err := read(t, content, seekable, c.ref); err != nil || got != c.want {
					t.Errorf("%s, %s, seekable %t: got %q, %v", name, form, seekable, got, err)
				}
			}
		}
	}
}

func TestBadArchivesNameTheirFault(t *testing.T) {
	changed := func(change func(testbed.Layout)) []byte {
		l := testbed.NewLayout(first)
		change(l)
		return l.Archive()
	}
	configured := func(changes object, tars ...[]byte) []byte {
		l := testbed.Layout{}
		return l.Index(l.Image(changes, tars...)).Archive()
	}
	blob := testbed.BlobPath(testbed.Gzip(first))
	badSum := testbed.Gzip(first)
	badSum[len(badSum)-6] ^= 1
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"nothing":              {nil, "is empty"},
		"text":                 {[]byte("<html>Not found</html>"), "no tar archive"},
		"xz":                   {[]byte("\xfd7zXZ\x00\x00\x04"), "xz -dc"},
		"a changed time stamp": {changed(func(l testbed.Layout) { l[blob][5] ^= 1 }), "has the digest"},
		"a changed byte":       {changed(func(l testbed.Layout) { l[blob][30] ^= 0xff }), "has the digest"},
		"a short layer":        {changed(func(l testbed.Layout) { l[blob] = l[blob][:40] }), "truncated"},
		"a long layer":         {changed(func(l testbed.Layout) { l[blob] = append(l[blob], 0) }), "longer than"},
		"a missing layer":      {changed(func(l testbed.Layout) { delete(l, blob) }), "lacks the file"},
		"a changed configuration": {changed(func(l testbed.Layout) {
			for name, content := range l {
				l[name] = bytes.Replace(content, []byte(`"os":"linux"`), []byte(`"OS":"linux"`), 1)
			}
		}), "its configuration has the digest"},
		"a changed manifest": {changed(func(l testbed.Layout) {
			for name, content := range l {
				l[name] = bytes.Replace(content, []byte(`"layers":[`), []byte(`"layers": [`), 1)
			}
		}), "its manifest has the digest"},
		"a huge index":        {changed(func(l testbed.Layout) { l["index.json"] = make([]byte, largestJSON+1) }), "larger than"},
		"a path as a digest":  {changed(func(l testbed.Layout) { l.Index(object{"digest": "sha256:../../x"}) }), "malformed"},
		"another content":     {configured(object{"rootfs": object{"diff_ids": []string{testbed.Digest(second)}}}, first), "its content has the digest"},
		"too few digests":     {configured(object{"rootfs": object{}}, first), "1 layers and its configuration 0"},
		"another processor":   {configured(object{"architecture": "s390x"}, first), "is for linux/s390x"},
		"another system":      {configured(object{"os": "windows"}, first), "is for windows/"},
		"no layer":            {configured(nil), "no layer"},
		"a bomb of padding":   {configured(nil, append(testbed.Tar("a"), make([]byte, 17<<20)...)), layer.ErrTooLarge.Error()},
		"a changed saved tar": {dockerSave(second), "its content has the digest"},
		"no choice":           {twoImages(), "give --ref one of one, example.test/two:latest"},
		"a wrong checksum":    {badSum, "damaged"},
	} {
		if _, err := read(t, c.content, true, ""); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestNoCutArchivePassesForAnotherImage(t *testing.T) {
	oci := testbed.NewLayout(first, second).Archive()
	for name, whole := range map[string][]byte{
		"OCI": oci, "docker save": dockerSave(first), "a root": first, "gzip": testbed.Gzip(oci), "zstd": compressZstd(first),
	} {
		want, _ := read(t, whole, true, "")
		for length := 0; length < len(whole); length += min(256, len(whole)/20) {
			for _, seekable := range []bool{true, false} {
				if got, err := read(t, whole[:length], seekable, ""); err == nil && got != want {
					t.Errorf("%s cut to %d of %d bytes passed as another image", name, length, len(whole))
				}
			}
		}
	}
}

func FuzzArchive(f *testing.F) {
	for _, seed := range [][]byte{first, testbed.Gzip(first), compressZstd(first), dockerSave(first), twoImages(), testbed.NewLayout(first).Archive()} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		streamed, streamErr := read(t, content, false, "")
		sought, seekErr := read(t, content, true, "")
		if streamErr == nil && seekErr == nil && streamed != sought {
			t.Errorf("a pipe gives %s, and a file %s", streamed, sought)
		}
	})
}

// FuzzManifest changes what stands behind digests, which FuzzArchive cannot reach.
func FuzzManifest(f *testing.F) {
	seed := testbed.Layout{}
	entry := seed.Image(nil, first)
	f.Add(seed["blobs/sha256/"+strings.TrimPrefix(entry["digest"].(string), "sha256:")])
	f.Add(seed.Index(entry)["index.json"])
	f.Fuzz(func(t *testing.T, manifest []byte) {
		l := testbed.NewLayout(first)
		if got, err := read(t, l.Index(l.Blob("manifest.v1+json", manifest)).Archive(), true, ""); err == nil && got != testbed.Digest(first) {
			t.Errorf("the only layer there is came out as %q", got)
		}
	})
}
