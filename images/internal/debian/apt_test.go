package debian

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
)

// repository returns an apt archive with one package, whose file holds the archive's origin.
func repository(t *testing.T, origin, suite, version string) string {
	t.Helper()
	index := fmt.Sprintf("Package: tool\nVersion: %s\nArchitecture: all\nFilename: tool.deb\nSize: %d\nSHA256: %x\n\n",
		version, len(origin), sha256.Sum256([]byte(origin)))
	release := fmt.Sprintf("Origin: %s\nCodename: %s\nDate: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n %x %d main/binary-all/Packages\n",
		origin, suite, sha256.Sum256([]byte(index)), len(index))
	return folderOf(t, map[string]string{
		"tool.deb": origin, "dists/" + suite + "/Release": release, "dists/" + suite + "/main/binary-all/Packages": index,
	})
}

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// useSources makes these the host's sources, as far as this test's apt can tell.
func useSources(t *testing.T, files map[string]string) {
	t.Helper()
	files["apt.conf.d/hook"] = `APT::Update::Pre-Invoke { "false"; };`
	etc := folderOf(t, files)
	t.Setenv("APT_CONFIG", filepath.Join(folderOf(t, map[string]string{"apt.conf": fmt.Sprintf("Dir::Etc %q;", etc)}), "apt.conf"))
	t.Setenv("http_proxy", "")
}

func hostRelease(t *testing.T) Release {
	t.Helper()
	testbed.NeedRoot(t)
	release, err := HostRelease()
	if _, missing := exec.LookPath("apt-get"); (err != nil || missing != nil) && os.Getenv("CI") != "true" {
		t.Skip(ErrOtherHost)
	}
	return release
}

func download(t *testing.T, name string) (content string, err error) {
	t.Helper()
	log := func(line string) { t.Log(line) }
	apt, err := NewApt(t.Context(), t.TempDir(), log)
	if err != nil {
		return "", err
	}
	dir := t.TempDir()
	if err := apt.Download(t.Context(), []string{name}, nil, dir, log); err != nil {
		return "", err
	}
	files, _ := filepath.Glob(dir + "/*.deb")
	for _, file := range files {
		info, _ := os.Lstat(file)
		read, _ := os.ReadFile(file)
		if info.Mode().IsRegular() {
			content += string(read)
		}
	}
	return content, nil
}

func TestThirdPartySourcesAreLeftOut(t *testing.T) {
	release := hostRelease(t)
	own := serve(t, http.FileServer(http.Dir(repository(t, release.Origin, release.Codename, "1"))))
	newer := serve(t, http.FileServer(http.Dir(repository(t, "Vendor", release.Codename, "99"))))
	gone := serve(t, http.NotFoundHandler())
	unrelated := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a source of another suite was asked") }))
	useSources(t, map[string]string{
		"sources.list":                 fmt.Sprintf("deb [trusted=yes] %s %s main\ndeb %s %[2]s main\n", newer, release.Codename, gone),
		"sources.list.d/old.list.save": "not a source",
		"sources.list.d/both.sources": fmt.Sprintf("Types: deb\nURIs: %s\nSuites: nodistro\nComponents: main\n\n"+
			"Types: deb\nURIs: %s\nSuites: %s\nComponents: main\nTrusted: yes\n", unrelated, own, release.Codename),
	})
	if got, err := download(t, "tool"); err != nil || got != release.Origin {
		t.Errorf("got the package of %q, %v", got, err)
	}
}

func TestMirrorOnDiskWithItsOwnOrigin(t *testing.T) {
	release := hostRelease(t)
	useSources(t, map[string]string{
		"sources.list": fmt.Sprintf("deb [trusted=yes] file:%s %s main\n", repository(t, "Company", release.Codename, "1"), release.Codename),
	})
	if got, err := download(t, "tool"); err != nil || got != "Company" {
		t.Errorf("got the package of %q, %v", got, err)
	}
	if _, err := download(t, "absent"); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("a package that does not exist: %v", err)
	}
}

func TestSourcesThatGiveNothing(t *testing.T) {
	release := hostRelease(t)
	for sources, want := range map[string]string{
		"": "have no entry for " + release.String(),
		fmt.Sprintf("deb %s %s main\n", serve(t, http.NotFoundHandler()), release.Codename): `"apt-get update" works`,
	} {
		useSources(t, map[string]string{"sources.list": sources})
		if _, err := download(t, "tool"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
