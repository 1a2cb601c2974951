package oci

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

func TestLoginsOfPodmanAreFound(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("REGISTRY_AUTH_FILE", filepath.Join(dir, "auth.json"))
	const saved = `{"auths": {"docker.io": {"auth": "aHViOjE="}, "r.invalid": {"auth": "YWxsOjI="}, "r.invalid/team": {"auth": "dGVhbToz"}}}`
	if err := os.WriteFile(filepath.Join(dir, "auth.json"), []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	for repository, user := range map[string]string{"python": "hub", "r.invalid/other/app": "all", "r.invalid/team/app": "team"} {
		target, _ := name.NewRepository(repository)
		found, err := containerLogins{}.Resolve(target)
		if err != nil {
			t.Fatal(err)
		}
		if login, _ := found.Authorization(); login.Username != user {
			t.Errorf("%s: got %q", repository, login.Username)
		}
	}
}
