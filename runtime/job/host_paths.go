package job

import (
	"reflect"

	"github.com/hutch/hutch/internal/fields"
	"github.com/hutch/hutch/internal/profilename"
)

// WithHostPaths returns the Job with each path of the host that it names as change gives it. These are the fields
// with the tag "host".
func (j Job) WithHostPaths(change func(path string) string) Job {
	return fields.RewriteText(j, func(tag reflect.StructTag, text string) string {
		if kind := tag.Get("host"); kind == "path" && text != "" || kind == "profile" && profilename.IsFile(text) {
			return change(text)
		}
		return text
	})
}

// HostPaths lists the paths of the host that the Job names.
func (j Job) HostPaths() (paths []string) {
	j.WithHostPaths(func(path string) string {
		paths = append(paths, path)
		return path
	})
	return paths
}
