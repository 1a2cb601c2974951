package images

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// manifest is all that an image is. The image's digest is that of its JSON.
type manifest struct {
	// Layers are ids, bottom first.
	Layers []string `json:"layers"`
	Env    []string `json:"env,omitempty"`

	// These say what runs when a job gives no command.
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	WorkingDir string   `json:"working_dir,omitempty"`
	User       string   `json:"user,omitempty"`

	// Labels are kept for Export.
	Labels map[string]string `json:"labels,omitempty"`
}

// digestOf returns the digest of plain data.
func digestOf(value any) string {
	content, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return digestOfBytes(content)
}

func digestOfBytes(content []byte) string {
	return fmt.Sprintf("%s%x", digestPrefix, sha256.Sum256(content))
}

func isDigest(text string) bool {
	hex, prefixed := strings.CutPrefix(text, digestPrefix)
	return prefixed && len(hex) == 2*sha256.Size && strings.Trim(hex, "0123456789abcdef") == ""
}

// nextID names a layer by its tar and by all below it, much as OCI's chain id does. The same tar unpacks differently on
// other layers, since its links and deletions refer to them.
func (m manifest) nextID(tarDigest string) string {
	return digestOfBytes([]byte(strings.Join(append(slices.Clone(m.Layers), tarDigest), " ")))
}

// setEnv adds NAME=VALUE pairs, each in place of any earlier value. It leaves out what no process could be given.
func (m *manifest) setEnv(variables []string) {
	var env []string
	seen := map[string]bool{}
	for _, variable := range slices.Backward(slices.Concat(m.Env, variables)) {
		if name, _, isPair := strings.Cut(variable, "="); isPair && name != "" && !seen[name] && !strings.Contains(variable, "\x00") {
			env, seen[name] = append(env, variable), true
		}
	}
	slices.Reverse(env)
	m.Env = env
}

// roots returns the folders of an image's layers, top first.
func (s *Store) roots(m manifest) []string {
	roots := make([]string, 0, len(m.Layers))
	for _, id := range slices.Backward(m.Layers) {
		roots = append(roots, s.layerRoot(id))
	}
	return roots
}
