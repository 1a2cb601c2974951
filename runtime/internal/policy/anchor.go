package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mostLinks is the kernel's limit for one path.
const mostLinks = 40

// anchored leaves out the folders that are reached through a writable one, where a job could replace a name with a
// link to anywhere. What they were meant to allow, the writable folder allows already.
func anchored(folders, writable []string) []string {
	if len(folders) < 2 {
		return folders
	}
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		return slices.ContainsFunc(searched(folder), func(dir string) bool { return below(dir, writable) })
	})
}

// searched returns the folders in which names are looked up on the way to path.
func searched(path string) (dirs []string) {
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = here + "/" + path
	}
	at, names := "/", strings.Split(path, "/")
	for links := 0; len(names) > 0 && links <= mostLinks; {
		name := names[0]
		if names = names[1:]; name != "" && name != "." && name != ".." {
			dirs = append(dirs, at)
		}
		target, err := os.Readlink(filepath.Join(at, name))
		if err != nil {
			at = filepath.Join(at, name)
			continue
		}
		if links, names = links+1, append(strings.Split(target, "/"), names...); filepath.IsAbs(target) {
			at = "/"
		}
	}
	return dirs
}
