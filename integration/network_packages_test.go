package integration

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// servedText is what every client in these tests ends up printing, and can have only from the server.
const servedText = "served from outside"

// packageHandler serves a file, and a package named greeting each for pip, npm, apt and git.
func packageHandler(t *testing.T) http.Handler {
	t.Helper()
	const wheel = "greeting-1.0-py3-none-any.whl"
	deb := sha256.Sum256([]byte(servedText))
	mux := http.NewServeMux()
	for path, content := range map[string]string{
		"/file":                   servedText,
		"/simple/greeting/":       `<!DOCTYPE html><a href="/` + wheel + `">` + wheel + `</a>`,
		"/" + wheel:               greetingWheel(t),
		"/npm/greeting-1.0.0.tgz": greetingTarball(t),
		"/apt/greeting_1_all.deb": servedText,
		"/apt/Packages": fmt.Sprintf("Package: greeting\nVersion: 1\nArchitecture: all\nFilename: greeting_1_all.deb\nSize: %d\nSHA256: %x\n",
			len(servedText), deb),
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) })
	}
	mux.HandleFunc("/npm/greeting", func(w http.ResponseWriter, r *http.Request) {
		serveNPMVersion(w, r, fields{"name": "greeting", "version": "1.0.0"}, "/npm/greeting-1.0.0.tgz")
	})
	mux.Handle("/git/", http.StripPrefix("/git", http.FileServer(http.Dir(greetingRepository(t)))))
	return mux
}

// serveNPMVersion answers as a registry does for a package that has one version.
func serveNPMVersion(w http.ResponseWriter, r *http.Request, manifest fields, tarball string) {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	manifest["dist"] = fields{"tarball": scheme + r.Host + tarball}
	_ = json.NewEncoder(w).Encode(fields{
		"name":      manifest["name"],
		"dist-tags": fields{"latest": manifest["version"]},
		"versions":  fields{manifest["version"].(string): manifest},
	})
}

func greetingWheel(t *testing.T) string {
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, content := range map[string]string{
		"greeting.py":                     fmt.Sprintf("print(%q)", servedText),
		"greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
		"greeting-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greeting-1.0.dist-info/RECORD":   "",
	} {
		file, err := archive.Create(name)
		check(t, err)
		_, err = io.WriteString(file, content)
		check(t, err)
	}
	check(t, archive.Close())
	return wheel.String()
}

func greetingTarball(t *testing.T) string {
	var tarball bytes.Buffer
	compressed := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(compressed)
	for name, content := range map[string]string{
		"package/package.json": `{"name": "greeting", "version": "1.0.0"}`,
		"package/index.js":     fmt.Sprintf("console.log(%q)", servedText),
	} {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		check(t, err)
	}
	check(t, archive.Close())
	check(t, compressed.Close())
	return tarball.String()
}

// greetingRepository returns a git folder that a plain file server can offer for cloning.
func greetingRepository(t *testing.T) string {
	git, dir := needProgram(t, "git"), t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "greeting"), []byte(servedText), 0o644))
	for _, args := range [][]string{
		{"init"},
		{"add", "greeting"},
		{"-c", "user.name=test", "-c", "user.email=test@example.test", "commit", "-m", "Add a greeting"},
		{"update-server-info"},
	} {
		cmd := exec.Command(git, args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		succeed(t, cmd)
	}
	return filepath.Join(dir, ".git")
}
