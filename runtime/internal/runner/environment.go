package runner

import (
	"maps"
	"strings"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/runtime/internal/instance"
)

// baseEnvironment is a phase's environment before anything that the job names. A nil planned is for a command.
func baseEnvironment(image []string, account instance.Account, cpus float64, planned map[string]string) map[string]string {
	env := map[string]string{"PATH": images.DefaultPath, "LANG": "C.UTF-8"}
	for _, variable := range image {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	// An image's own would be those of the account that it was built for.
	maps.Copy(env, account.Variables())
	if planned == nil {
		planned = languages.ThreadEnv(cpus)
	}
	maps.Copy(env, planned)
	return env
}

// overlaid lets the later ones win.
func overlaid(layers ...map[string]string) map[string]string {
	env := map[string]string{}
	for _, layer := range layers {
		maps.Copy(env, layer)
	}
	return env
}
