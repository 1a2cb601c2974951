package envd

import (
	"cmp"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/session"
)

// metadataPrefix follows "user." in the extended attributes that hold a file's metadata.
const metadataPrefix = "e2b."

// fileTypes has a link's own type only for a broken one. Any other has that of its target.
var fileTypes = map[string]string{"file": "FILE_TYPE_FILE", "other": "FILE_TYPE_FILE", "dir": "FILE_TYPE_DIRECTORY", "symlink": "FILE_TYPE_SYMLINK"}

type entryInfo struct {
	Name          string            `json:"name"`
	Path          string            `json:"path"`
	Type          string            `json:"type"`
	Size          int64             `json:"size,string"`
	Mode          uint32            `json:"mode"`
	Permissions   string            `json:"permissions"`
	Owner         string            `json:"owner"`
	Group         string            `json:"group"`
	ModifiedTime  time.Time         `json:"modifiedTime"`
	SymlinkTarget string            `json:"symlinkTarget,omitempty"`
	IsSymlink     bool              `json:"isSymlink,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
}

func isDir(info session.FileInfo) bool { return cmp.Or(info.TargetType, info.Type) == "dir" }

func entryOf(info session.FileInfo) *entryInfo {
	bits, _ := strconv.ParseUint(info.Mode, 8, 32)
	mode := fs.FileMode(bits).Perm()
	e := &entryInfo{
		Name: info.Name, Path: info.Path, Type: fileTypes[cmp.Or(info.TargetType, info.Type)], Size: info.Size, Mode: uint32(mode),
		Owner: info.Owner, Group: info.Group, ModifiedTime: info.ModifiedAt, Metadata: map[string]string{},
	}
	switch info.Type {
	case "dir":
		mode |= fs.ModeDir
	case "symlink":
		if e.IsSymlink, e.SymlinkTarget, mode = true, info.Target, mode|fs.ModeSymlink; !path.IsAbs(info.Target) {
			e.SymlinkTarget = path.Join(path.Dir(info.Path), info.Target)
		}
	}
	for name, value := range info.Attributes {
		if key, isMetadata := strings.CutPrefix(name, metadataPrefix); isMetadata {
			e.Metadata[key] = value
		}
	}
	e.Permissions = mode.String()
	return e
}

type pathRequest struct {
	Path string `json:"path"`
}

type entryResponse struct {
	Entry *entryInfo `json:"entry"`
}

func describe(c call, name string) (entryResponse, error) {
	info, err := c.box.Session.Inspect(c, name)
	return entryResponse{entryOf(info)}, err
}

func stat(c call, request *pathRequest) (entryResponse, error) {
	name, err := c.resolve(request.Path)
	if err != nil {
		return entryResponse{}, err
	}
	return describe(c, name)
}

type listRequest struct {
	pathRequest
	Depth int `json:"depth"`
}

type listResponse struct {
	Entries []*entryInfo `json:"entries,omitempty"`
}

func listDir(c call, request *listRequest) (response listResponse, err error) {
	name, err := c.resolve(request.Path)
	if err != nil {
		return response, err
	}
	infos, err := c.box.Session.InspectDir(c, name, request.Depth)
	if joberror.Reason(err) == "file_missing" {
		if info, err := c.box.Session.Inspect(c, name); err == nil && !isDir(info) {
			return response, fault.Invalid("%.200q is not a directory: use getInfo for a file", name)
		}
	}
	for _, info := range infos {
		response.Entries = append(response.Entries, entryOf(info))
	}
	return response, err
}

func makeDir(c call, request *pathRequest) (entryResponse, error) {
	name, err := c.resolveNamed(request.Path)
	if err != nil {
		return entryResponse{}, err
	}
	if info, err := c.box.Session.Inspect(c, name); err == nil && isDir(info) {
		return entryResponse{}, fault.New(http.StatusConflict, "directory %.200q already exists", name)
	}
	if err := c.box.Session.MkdirAllAs(c, c.user, name); err != nil {
		return entryResponse{}, err
	}
	return describe(c, name)
}

type moveRequest struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

// move makes the destination's parents, as E2B does.
func move(c call, request *moveRequest) (entryResponse, error) {
	from, fromErr := c.resolveNamed(request.Source)
	to, err := c.resolveNamed(request.Destination)
	if err = cmp.Or(fromErr, err); err == nil {
		_, err = c.box.Session.Inspect(c, from)
	}
	if err == nil {
		err = c.box.Session.MkdirAllAs(c, c.user, path.Dir(to))
	}
	if err == nil {
		err = c.box.Session.Rename(c, from, to)
	}
	if err != nil {
		return entryResponse{}, err
	}
	return describe(c, to)
}

// remove succeeds for what is not there, as E2B's does.
func remove(c call, request *pathRequest) (empty, error) {
	name, err := c.resolveNamed(request.Path)
	if err == nil {
		err = c.box.Session.RemoveAll(c, name)
	}
	if joberror.Reason(err) == "file_missing" {
		err = nil
	}
	return empty{}, err
}
