package instance

import (
	"strconv"
	"strings"

	"github.com/hutch/hutch/internal/host"
	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/job"
)

// Account is who a process runs as.
type Account struct {
	Name, Home string
	UID, GID   int
}

// Account looks up NAME or UID, perhaps followed by :GROUP or :GID, in the sandbox's files as they are now. A number
// needs no entry.
func (i *Instance) Account(user string) (Account, error) {
	switch {
	case user == "root":
		return Account{Name: user, Home: "/root"}, nil
	case user == "user" && !i.Spec.ImageAsIs:
		return Account{user, UserHome, UserID, UserID}, nil
	}
	name, group, hasGroup := strings.Cut(user, ":")
	entry := i.lookUp("/etc/passwd", name, []string{name, "", name, name, "", "/tmp"})
	if hasGroup {
		entry[3] = i.lookUp("/etc/group", group, []string{group, "", group})[2]
	}
	uid, uidErr := strconv.Atoi(entry[2])
	gid, gidErr := strconv.Atoi(entry[3])
	if uidErr != nil || gidErr != nil || min(uid, gid) < 0 || max(uid, gid) >= host.SandboxIDCount() {
		return Account{}, job.Invalid("bad_field", "user: the image has no account %.80q: choose \"user\", \"root\" or one of its /etc/passwd", user)
	}
	return Account{entry[0], entry[5], uid, gid}, nil
}

// lookUp returns the fields of the first line with that name or number.
func (i *Instance) lookUp(file, key string, otherwise []string) []string {
	for line := range strings.SplitSeq(i.Files().Read(file, longestAccounts), "\n") {
		if fields := strings.Split(line, ":"); len(fields) >= len(otherwise) && (fields[0] == key || fields[2] == key) && !strings.Contains(line, "\x00") {
			return fields
		}
	}
	return otherwise
}

// Variables returns those that a login sets.
func (a Account) Variables() map[string]string {
	return map[string]string{"USER": a.Name, "HOME": a.Home}
}

// Shell returns bash where an image has that, and otherwise sh.
func Shell(root inroot.Root) string {
	if root.Exists("/bin/bash") {
		return "/bin/bash"
	}
	return "/bin/sh"
}
