package instance

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/container"
	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/inputs"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/internal/sudo"
)

// The account "user".
const (
	UserID   = 1000
	UserHome = "/home/user"
)

// LoginPathVariable becomes the PATH of a login shell, if it is set.
const LoginPathVariable = "HUTCH_LOGIN_PATH"

const (
	hostsFile = "/etc/hosts"
	hosts     = "127.0.0.1\tlocalhost " + container.Hostname + "\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	// restorePath is for login shells, whose /etc/profile sets a PATH without the image's own folders.
	restorePath = "PATH=${" + LoginPathVariable + ":-$PATH}\n"
	// longestAccounts bounds the image's passwd and group files.
	longestAccounts = 4 << 20
)

// Additions says what hutch adds to an image.
type Additions int

const (
	// AddAll makes "user" the name of its id.
	AddAll Additions = iota
	// AddUserLast lets an account of the image keep that id's name and home.
	AddUserLast
	// AddLeast is what the kernel and the network need.
	AddLeast
)

// Additions returns those that the sandbox needs.
func (s Spec) Additions() Additions {
	switch name, _, _ := strings.Cut(s.User, ":"); {
	case s.ImageAsIs:
		return AddLeast
	case name != "user" && name != "root":
		return AddUserLast
	}
	return AddAll
}

// addSystemFiles adds what makes any image an ordinary Linux. It becomes a layer of its own, so none of it is a change.
func addSystemFiles(root inroot.Root, imageDigest string, additions Additions) error {
	// Mounting on a link would put /proc wherever the image pleases.
	for _, name := range []string{"proc", "dev", "sys"} {
		_ = unix.Unlinkat(int(root.Dir.Fd()), name, 0) // fails for a folder
	}
	writer, folders := inputs.Writer{Root: root}, []string{"/proc", "/dev", "/sys", "/root", "/tmp"}
	files := map[string]string{"/etc/hostname": container.Hostname + "\n", "/etc/resolv.conf": "nameserver " + guest.NameServer + "\n", hostsFile: hosts}
	if additions != AddLeast {
		folders = append(folders, "/output", UserHome)
		maps.Copy(files, userFiles(root, imageDigest, additions == AddUserLast))
	}
	var failures []error
	for _, name := range folders {
		failures = append(failures, writer.MkdirAll(name))
	}
	for name, content := range files {
		failures = append(failures, writer.WriteFile(name, []byte(content), 0o644))
	}
	base := host.SandboxIDBase()
	if failures = append(failures, root.Own("/tmp", base, base, 0o1777)); additions != AddLeast {
		failures = append(failures, root.Own("/output", base, base, 0o1777), root.Own(UserHome, base+UserID, base+UserID, 0o755))
		// An image with no room for these has no shell that would use them.
		_ = writer.WriteFile("/usr/local/bin/sudo", sudo.Script, 0o755)
		_ = writer.WriteFile("/etc/profile.d/00-hutch.sh", []byte(restorePath), 0o644)
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("add a user and the usual folders to the image: %w", err)
	}
	return nil
}

// userFiles has hutch's settings first, so that those of the image win.
func userFiles(root inroot.Root, imageDigest string, userLast bool) map[string]string {
	const (
		// Copies and mounts may belong to another of the sandbox's accounts.
		git = "[safe]\n\tdirectory = *\n[user]\n\tname = user\n\temail = user@" + container.Hostname + ".invalid\n"
		// A server that is given "localhost" must choose the address that its clients will.
		preferIPv4 = "precedence ::ffff:0:0/96 100\n"
	)
	shell := Shell(root)
	own := func(name string) string { return root.Read(name, longestAccounts) }
	accounts := func(name, rootEntry, userEntry string) string {
		if userLast {
			return withAccounts(own(name), rootEntry) + userEntry + "\n"
		}
		return withAccounts(own(name), rootEntry, userEntry)
	}
	return map[string]string{
		// An "x" for the user's password would send su to the shadow file, which has no such entry.
		"/etc/passwd":     accounts("/etc/passwd", "root:x:0:0:root:/root:"+shell, "user:*:1000:1000:user:"+UserHome+":"+shell),
		"/etc/group":      accounts("/etc/group", "root:x:0:", "user:x:1000:"),
		"/etc/gitconfig":  git + strings.TrimPrefix(own("/etc/gitconfig"), git),
		"/etc/gai.conf":   preferIPv4,
		"/etc/machine-id": fmt.Sprintf("%.16x\n", sha256.Sum256([]byte(imageDigest))),
	}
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
