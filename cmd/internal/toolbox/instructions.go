package toolbox

import (
	"fmt"
	"slices"
	"strings"
)

// Instructions tells a model what the operator has given it, so that it need not find out by failing.
func (b *Box) Instructions() string {
	j := b.config.Job.WithDefaults()
	lines := []string{
		fmt.Sprintf("The tools run code in Linux sandboxes, in the working directory %s.", j.Workdir),
		fmt.Sprintf("A call has at most %v of memory, and a time limit of %v.", j.Limits.Memory, j.Limits.Timeout),
	}
	hosts := slices.Clone(j.AllowHosts)
	for _, secret := range j.Secrets {
		hosts = append(hosts, secret.Hosts...)
		lines = append(lines, fmt.Sprintf("$%s is a placeholder that works as the real secret in the headers of requests to %s.", secret.Name, strings.Join(secret.Hosts, ", ")))
	}
	if slices.Sort(hosts); len(hosts) == 0 {
		lines = append(lines, "There is no network, so packages cannot be installed.")
	} else {
		lines = append(lines, fmt.Sprintf("The network reaches only %s.", strings.Join(slices.Compact(hosts), ", ")))
	}
	for _, input := range j.Files {
		lines = append(lines, fmt.Sprintf("Each sandbox starts with a copy of the user's files at %q.", input.Path))
	}
	if b.config.PatchDir != "" {
		lines = append(lines, "What you change under the working directory of a session reaches the user as a patch, so keep scratch files in /tmp.")
	}
	for _, mount := range j.Mounts {
		access := "read-only"
		if mount.Writable {
			access = "writable, and changes there are for good"
		}
		lines = append(lines, fmt.Sprintf("The user's files at %q are %s.", mount.Path, access))
	}
	return strings.Join(lines, "\n")
}
