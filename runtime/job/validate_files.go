package job

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// The kernel's NAME_MAX and PATH_MAX.
const (
	longestName = 255
	longestPath = 4095
)

func (j Job) validateFiles() error {
	for i, input := range j.Files {
		if err := input.validate(fmt.Sprintf("files[%d]", i)); err != nil {
			return err
		}
	}
	mounted := map[string]bool{}
	for i, mount := range j.Mounts {
		field := fmt.Sprintf("mounts[%d]", i)
		if err := mount.validate(field); err != nil {
			return err
		}
		if mounted[path.Clean(mount.Path)] {
			return Invalid("conflict", "%s: %q is mounted twice: give each mount its own path", field, mount.Path)
		}
		mounted[path.Clean(mount.Path)] = true
	}
	return nil
}

func (in Input) validate(field string) error {
	origins := 0
	for _, given := range []bool{in.Content != "", len(in.ContentBase64) > 0, in.WorkspaceRef != "", in.Source != ""} {
		if given {
			origins++
		}
	}
	if origins > 1 {
		return Invalid("conflict", "%s: give only one of content, content_base64, workspace_ref and source", field)
	}
	if in.Path == "" && in.Source == "" {
		return badField(field+".path", "it is missing: say where the file goes, such as \"data.csv\"")
	}
	if _, err := strconv.ParseUint(in.Mode, 8, 12); in.Mode != "" && err != nil {
		return badField(field+".mode", "%.40q is not an octal mode such as \"0755\"", in.Mode)
	}
	return cmp.Or(validatePath(field+".path", in.Path), validatePath(field+".source", in.Source))
}

func (m Mount) validate(field string) error {
	switch {
	case m.Source == "":
		return badField(field+".source", "it is missing: name a file or folder of the host")
	case !path.IsAbs(m.Path):
		return badField(field+".path", "%.80q is not an absolute path such as \"/data\"", m.Path)
	case path.Clean(m.Path) == "/":
		return badField(field+".path", "nothing can be mounted on /: choose a folder such as \"/data\"")
	}
	return cmp.Or(validatePath(field+".path", m.Path), validatePath(field+".source", m.Source))
}

func (c Collect) validate() error {
	for i, collected := range c.Paths {
		field := fmt.Sprintf("collect.paths[%d]", i)
		if collected == "" {
			return badField(field, "it is empty: write [] to collect nothing")
		}
		if err := validatePath(field, collected); err != nil {
			return err
		}
	}
	if name := c.Workspace; strings.HasPrefix(name, ".") || len(name) > longestName || strings.ContainsAny(name, "/\x00") {
		return badField("collect.workspace", "%.80q is not a plain name such as \"team-a\"", name)
	}
	return cmp.Or(
		validateNames("collect.exclude", c.Exclude),
		validateGlobs(c.Exclude),
		oneOf("collect.since", c.Since, "step", "start"),
		atLeast("collect.max_file_size", c.MaxFileSize, 1),
		atLeast("collect.max_total_size", c.MaxTotalSize, 1),
		atLeast("collect.max_files", c.MaxFiles, 1),
		atLeast("collect.max_inline", c.MaxInline, 1),
	)
}

// validateGlobs bounds the work of matching one name, which is hutch's own and under no limit of the job's. Each pair
// of braces multiplies it.
func validateGlobs(globs []string) error {
	const mostWork = 64 << 10
	work := 0
	for _, glob := range globs {
		own := len(glob)
		for group := range strings.SplitSeq(glob, "{") {
			own = min(own*(strings.Count(group, ",")+1), mostWork+1)
		}
		if work += own; work > mostWork {
			return badField("collect.exclude", "with their braces written out, the globs pass 64 KiB: use fewer or simpler ones")
		}
	}
	return nil
}

func validatePath(field, name string) error {
	if strings.ContainsRune(name, 0) {
		return badField(field, "a path cannot hold a NUL byte")
	}
	if len(name) > longestPath {
		return badField(field, "a path cannot be longer than %d bytes", longestPath)
	}
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > longestName {
			return badField(field, "a name in a path cannot be longer than %d bytes", longestName)
		}
	}
	return nil
}
