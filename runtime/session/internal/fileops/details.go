package fileops

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/xattr"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	userAttributes  = "user."
	longestAccounts = 1 << 20
)

// Detail adds owners, attributes and the types of links' targets to entries.
func (r Root) Detail(entries []job.Entry) ([]wire.FileInfo, error) {
	users, groups := r.names("/etc/passwd"), r.names("/etc/group")
	infos, room := make([]wire.FileInfo, len(entries)), maxBytes
	for i, e := range entries {
		uid, gid := strconv.Itoa(e.UID), strconv.Itoa(e.GID)
		infos[i] = wire.FileInfo{Entry: e, Owner: cmp.Or(users[uid], uid), Group: cmp.Or(groups[gid], gid)}
		switch name := cmp.Or(string(e.PathBase64), e.Path); e.Type {
		case "file", "dir":
			infos[i].Attributes = r.attributes(name)
		case "symlink":
			if stat, found := r.Root.Stat(name); found {
				infos[i].TargetType = cmp.Or(map[uint32]string{unix.S_IFREG: "file", unix.S_IFDIR: "dir"}[stat.Mode&unix.S_IFMT], "other")
			}
		}
		for name, value := range infos[i].Attributes {
			room -= len(name) + len(value)
		}
		if room < 0 {
			return nil, job.Invalid("too_many_entries", "the files have more than %d MiB of attributes: list fewer at a time", maxBytes>>20)
		}
	}
	return infos, nil
}

// names maps numbers to names, from a file of accounts or groups.
func (r Root) names(file string) map[string]string {
	names := map[string]string{}
	for line := range strings.Lines(r.Read(file, longestAccounts)) {
		if fields := strings.SplitN(line, ":", 4); len(fields) == 4 && len(fields[0]) <= unix.NAME_MAX && names[fields[2]] == "" {
			names[fields[2]] = fields[0]
		}
	}
	return names
}

func (r Root) attributes(name string) (values map[string]string) {
	fd, err := r.Descriptor(name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	for _, attribute := range attributeNames(fd, userAttributes) {
		if value, err := xattr.Value(fd, attribute); err == nil {
			if values == nil {
				values = map[string]string{}
			}
			values[strings.TrimPrefix(attribute, userAttributes)] = string(value)
		}
	}
	return values
}

func attributeNames(fd int, prefix string) []string {
	names, _ := xattr.Names(fd)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// SetAttributes replaces some of the extended attributes of an open file.
func SetAttributes(fd int, attributes wire.Attributes) error {
	if attributes.Prefix == "" {
		return nil
	}
	prefix := userAttributes + attributes.Prefix
	for _, name := range attributeNames(fd, prefix) {
		if err := unix.Fremovexattr(fd, name); err != nil {
			return explain("remove the attribute", name, err)
		}
	}
	for name, value := range attributes.Values {
		if err := unix.Fsetxattr(fd, prefix+name, []byte(value), 0); err != nil {
			return job.Invalid("bad_input", "cannot set the attribute %.200q: %v: use fewer or shorter ones", name, err)
		}
	}
	return nil
}
