package debian

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Apt is the host's apt with its own lists and cache: it has the host's sources, keys and proxy, but none of its hooks
// and pins, and changes nothing on the host.
type Apt struct {
	dir     string
	release Release
}

// NewApt sets one up in an empty folder, and fetches the lists of packages.
func NewApt(ctx context.Context, dir string, log func(string)) (*Apt, error) {
	release, err := HostRelease()
	if _, missing := exec.LookPath("apt-get"); err != nil || missing != nil {
		return nil, ErrOtherHost
	}
	a := &Apt{dir: dir, release: release}
	for _, folder := range []string{"sources", "empty", "lists/partial", "cache/archives/partial"} {
		if err := os.MkdirAll(a.path(folder), 0o755); err != nil {
			return nil, err
		}
	}
	if err := a.configure(ctx); err != nil {
		return nil, err
	}
	if err := a.splitSources(ctx); err != nil {
		return nil, err
	}
	return a, a.update(ctx, log)
}

func (a *Apt) path(names ...string) string { return filepath.Join(a.dir, filepath.Join(names...)) }

func (a *Apt) env() []string { return append(networkEnv(), "APT_CONFIG="+a.path("apt.conf")) }

// networkEnv is all of the host's environment that downloads need.
func networkEnv() []string {
	env := []string{searchPath, "LC_ALL=C.UTF-8"}
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func hostSetting(ctx context.Context, name string) (string, error) {
	out, err := output(ctx, nil, "apt-config", "shell", "value", name)
	return strings.Trim(strings.TrimPrefix(strings.TrimSpace(out), "value="), "'"), err
}

// configure writes access.conf, which says how to reach the sources, and apt.conf, which adds the private folders.
func (a *Apt) configure(ctx context.Context) error {
	acquire, err := output(ctx, nil, "apt-config", "dump", "--no-empty", "Acquire")
	if err != nil {
		return err
	}
	var config strings.Builder
	for line := range strings.Lines(acquire) {
		if !strings.HasPrefix(line, "Acquire::IndexTargets") && !strings.HasPrefix(line, "Acquire::Languages") {
			config.WriteString(line)
		}
	}
	config.WriteString("Acquire::Languages \"none\";\nAcquire::Retries \"3\";\n")
	for _, name := range []string{"Dir::Etc::netrc", "Dir::Etc::netrcparts", "Dir::Etc::trusted", "Dir::Etc::trustedparts"} {
		value, err := hostSetting(ctx, name+"/f")
		if err != nil {
			return err
		}
		if value != "" {
			fmt.Fprintf(&config, "%s \"%s\";\n", name, value)
		}
	}
	if err := os.WriteFile(a.path("access.conf"), []byte(config.String()), 0o600); err != nil {
		return err
	}
	for name, place := range map[string]string{
		"Etc::main": "none", "Etc::parts": "empty", "Etc::preferences": "none", "Etc::preferencesparts": "empty",
		"Etc::sourcelist": "none", "Etc::sourceparts": "sources", "State": "", "State::status": "status", "Cache": "cache", "Log": "cache",
	} {
		fmt.Fprintf(&config, "Dir::%s \"%s\";\n", name, a.path(place))
	}
	config.WriteString("APT::Install-Recommends \"false\";\n")
	if err := os.WriteFile(a.path("status"), nil, 0o600); err != nil {
		return err
	}
	return os.WriteFile(a.path("apt.conf"), []byte(config.String()), 0o600)
}

// Download fetches into dir the packages that a system with this dpkg status lacks, with all that they depend on.
func (a *Apt) Download(ctx context.Context, packages []string, status []byte, dir string, log func(string)) error {
	if err := os.WriteFile(a.path("status"), status, 0o600); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, "partial"), 0o755); err != nil {
		return err
	}
	// Of "a|b" it takes the first that the sources have, if any.
	// Sources on a local disk are read where they lie, so their files must be fetched by name.
	script := `for wanted; do
  shift
  case $wanted in
    *\|*) for name in $(echo "$wanted" | tr '|' ' '); do
      if apt-cache show -- "$name" 2>/dev/null | grep -q .; then set -- "$@" "$name"; break; fi
    done ;;
    *) set -- "$@" "$wanted" ;;
  esac
done
apt-get install --yes --no-remove --download-only -o Dir::Cache::archives="$0" -- "$@"
apt-get install --yes --print-uris -qq -o Dir::Cache::archives="$0" -- "$@" | while read -r uri file _; do
  uri=${uri#\'}
  /usr/lib/apt/apt-helper download-file "${uri%\'}" "$0/$file" && cp -L "$0/$file" "$0/copy" && mv "$0/copy" "$0/$file"
done`
	return run(ctx, command{args: append([]string{"sh", "-ec", script, dir}, packages...), env: a.env(), log: log})
}
