package instance

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/internal/inroot"
)

// The account "user".
const (
	UserID   = 1000
	UserHome = "/home/user"
)

const (
	hostsFile = "/etc/hosts"
	hosts     = "127.0.0.1\tlocalhost " + container.Hostname + "\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	// longestAccounts bounds the image's passwd and group files.
	longestAccounts = 4 << 20
)

// addSystemFiles adds what makes any image an ordinary Linux. It becomes a layer of its own, so none of it is a change.
func addSystemFiles(dir *os.File) error {
	root, writer := inroot.Root{Dir: dir}, inputs.Writer{Root: inroot.Root{Dir: dir}}
	// Mounting on a link would put /proc wherever the image pleases.
	for _, name := range []string{"proc", "dev", "sys"} {
		_ = unix.Unlinkat(int(dir.Fd()), name, 0) // fails for a folder
	}
	shell := "/bin/sh"
	if root.Exists("/bin/bash") {
		shell = "/bin/bash"
	}
	var failures []error
	for _, name := range []string{"/proc", "/dev", "/sys", "/root", "/tmp", "/output", UserHome} {
		failures = append(failures, writer.MkdirAll(name))
	}
	// An "x" for the user's password would send su to the shadow file, which has no such entry.
	for name, content := range map[string]string{
		"/etc/passwd":      withAccounts(root.Read("/etc/passwd", longestAccounts), "root:x:0:0:root:/root:"+shell, "user:*:1000:1000:user:"+UserHome+":"+shell),
		"/etc/group":       withAccounts(root.Read("/etc/group", longestAccounts), "root:x:0:", "user:x:1000:"),
		"/etc/hostname":    container.Hostname + "\n",
		"/etc/resolv.conf": "nameserver " + guest.NameServer + "\n",
		hostsFile:          hosts,
	} {
		failures = append(failures, writer.WriteFile(name, []byte(content), 0o644))
	}
	failures = append(failures, root.Own("/tmp", host.SandboxIDBase(), 0o1777), root.Own("/output", host.SandboxIDBase(), 0o1777), root.Own(UserHome, host.SandboxIDBase()+UserID, 0o755))
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("add a user and the usual folders to the image: %w", err)
	}
	return nil
}

// withAccounts makes each entry the first of its id, unless one with its name and id is that already.
func withAccounts(file string, entries ...string) string {
	lines := strings.FieldsFunc(file, func(r rune) bool { return r == '\n' })
	field := func(line string, index int) string { return append(strings.Split(line, ":"), "", "")[index] }
	for _, entry := range entries {
		sameID := func(line string) bool { return field(line, 2) == field(entry, 2) }
		sameName := func(line string) bool { return field(line, 0) == field(entry, 0) }
		if first := slices.IndexFunc(lines, sameID); first >= 0 && sameName(lines[first]) {
			continue
		}
		lines = slices.DeleteFunc(lines, sameName)
		place := slices.IndexFunc(lines, sameID)
		if place < 0 {
			place = len(lines)
		}
		lines = slices.Insert(lines, place, entry)
	}
	return strings.Join(lines, "\n") + "\n"
}
