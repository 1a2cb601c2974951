package oci

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/internal/textfile"
)

// containerLogins are those of podman, skopeo and buildah. The library reads their file only when Docker has none.
type containerLogins struct{}

func (containerLogins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	config, _ := os.UserConfigDir()
	for _, file := range []string{
		os.Getenv("REGISTRY_AUTH_FILE"),
		filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/nonexistent"), "containers/auth.json"),
		fmt.Sprintf("/run/containers/%d/auth.json", host.UID()),
		filepath.Join(cmp.Or(config, "/nonexistent"), "containers/auth.json"),
	} {
		saved, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		var logins struct{ Auths map[string]authn.AuthConfig }
		if saved, err = textfile.Decode(saved); err == nil {
			err = json.Unmarshal(saved, &logins)
		}
		if err != nil {
			return nil, fmt.Errorf("the logins in %s cannot be read: log in again", file) // The cause might quote one.
		}
		// A login may be for one part of a registry.
		repository := target.String()
		if rest, isHub := strings.CutPrefix(repository, name.DefaultRegistry); isHub {
			repository = "docker.io" + rest
		}
		for key := repository; key != "."; key = path.Dir(key) {
			if login, found := logins.Auths[key]; found && login != (authn.AuthConfig{}) {
				return authn.FromConfig(login), nil
			}
		}
	}
	return authn.Anonymous, nil
}
