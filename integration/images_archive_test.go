package integration

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/ulikunitz/xz"

	"github.com/hutch/hutch/internal/testbed"
)

// through returns what a wrapping writer makes of some text.
func through[W io.WriteCloser](t *testing.T, text string, wrap func(io.Writer) (W, error)) string {
	t.Helper()
	var out bytes.Buffer
	w, err := wrap(&out)
	check(t, err)
	_, err = io.WriteString(w, text)
	check(t, err)
	check(t, w.Close())
	return out.String()
}

// The archive has one package, apt, with no program in it. So a build that accepts the archive ends when it runs that.
func TestImageBuildTakesOnlyWhatTheArchivesKeySigned(t *testing.T) {
	t.Parallel()
	const inRelease, debFile = "/debian/dists/bookworm/InRelease", "/debian/pool/apt.deb"
	listName := "main/binary-" + runtime.GOARCH + "/Packages.xz"
	newKey := func() *openpgp.Entity {
		key, err := openpgp.NewEntity("archive", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
		check(t, err)
		return key
	}
	key, stranger := newKey(), newKey()
	sign := func(key *openpgp.Entity, text string) string {
		return through(t, text, func(w io.Writer) (io.WriteCloser, error) { return clearsign.Encode(w, key.PrivateKey, nil) })
	}
	debOf := func(content string) string {
		data := through(t, string(testbed.Tar("usr/", "usr/file="+content)), xz.NewWriter)
		return fmt.Sprintf("!<arch>\n%-48s%-10d`\n%s", "data.tar.xz", len(data), data)
	}
	listOf := func(deb string) string {
		return through(t, fmt.Sprintf("Package: apt\nVersion: 1\nFilename: pool/apt.deb\nSize: %d\nSHA256: %x\n", len(deb), sha256.Sum256([]byte(deb))), xz.NewWriter)
	}
	releaseOf := func(list string) string {
		return fmt.Sprintf("Codename: bookworm\nSHA256:\n %x %d %s\n", sha256.Sum256([]byte(list)), len(list), listName)
	}
	deb, otherDeb := debOf("signed"), debOf("forged")
	list, otherList, listFile := listOf(deb), listOf(otherDeb), "/debian/dists/bookworm/"+listName
	release := releaseOf(list)
	var keyring bytes.Buffer
	check(t, key.Serialize(&keyring))

	type files = map[string]string
	for name, c := range map[string]struct {
		changed files
		setting string
		says    string
	}{
		"as it was signed":   {says: "/usr/bin/apt-get"},
		"expired":            {changed: files{inRelease: sign(key, "Valid-Until: Mon, 01 Jan 2024 00:00:00 UTC\n"+release)}, says: "expired on 2024-01-01"},
		"not Debian's key":   {setting: "HUTCH_DEBIAN_KEYRING=", says: "not signed by a trusted key"},
		"a stranger's key":   {changed: files{inRelease: sign(stranger, release)}, says: "not signed by a trusted key"},
		"no signature":       {changed: files{inRelease: release}, says: "has no signature"},
		"a changed release":  {changed: files{inRelease: strings.Replace(sign(key, release), "SHA256:\n ", "Label: x\nSHA256:\n ", 1)}, says: "not signed by a trusted key"},
		"unsigned additions": {changed: files{inRelease: releaseOf(otherList) + sign(key, release), listFile: otherList, debFile: otherDeb}, says: "Packages.xz: it is not the file"},
		"another suite":      {changed: files{inRelease: sign(key, strings.Replace(release, "bookworm", "buster", 1))}, says: `is that of "buster"`},
		"a changed package":  {changed: files{debFile: otherDeb}, says: "apt.deb: it is not the file"},
		"no address":         {setting: "HUTCH_DEBIAN_MIRROR=debian", says: "$HUTCH_DEBIAN_MIRROR is no address"},
		"no keys":            {setting: "HUTCH_DEBIAN_KEYRING=absent", says: "$HUTCH_DEBIAN_KEYRING must name"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				for _, served := range []files{c.changed, {inRelease: sign(key, release), listFile: list, debFile: deb}} {
					if content, found := served[r.URL.Path]; found {
						_, _ = io.WriteString(w, content)
						return
					}
				}
				http.NotFound(w, r)
			}))
			defer server.Close()
			h := newEmptyHome(t)
			cmd := h.command("image", "build", "-q", "base")
			cmd.Env = append(cmd.Env, "HUTCH_DEBIAN_MIRROR="+server.URL+"/debian/", "HUTCH_DEBIAN_KEYRING="+h.write("keys.gpg", keyring.String()))
			if c.setting != "" {
				cmd.Env = append(cmd.Env, c.setting)
			}
			expectOutput(t, finish(t, cmd), 125, "", c.says)
			if left := glob(h.Dir + "/images/[lnmt]*/*"); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

// hostMirrors are the settings that send a build to the host's own apt sources.
func (h *home) hostMirrors() (settings []string) {
	h.t.Helper()
	for variable, suite := range map[string]string{"HUTCH_DEBIAN_MIRROR": "bookworm", "HUTCH_DEBIAN_SECURITY_MIRROR": "bookworm-security"} {
		found := strings.Fields(h.host("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: "+suite, "Component: main"))
		if len(found) == 0 {
			unfit(h.t, "the host's apt has no source for %s", suite)
		}
		settings = append(settings, variable+"="+found[0])
	}
	return settings
}
