package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/runtime/job"
)

const (
	contextsName    = "contexts.json"
	contextsVersion = 1
)

type contextsFile struct {
	Version  int               `json:"version"`
	Contexts []job.CellContext `json:"contexts"`
}

// LoadContexts reads the definitions of the session's cell contexts.
func (f Folder) LoadContexts() ([]job.CellContext, error) {
	data, err := os.ReadFile(f.Path(contextsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file contextsFile
	if err := json.Unmarshal(data, &file); file.Version > contextsVersion {
		return nil, job.Invalid("session_version", "the contexts of session %s have format version %d, and this hutch reads %d: upgrade hutch", f.ID, file.Version, contextsVersion)
	} else if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): delete it, and create the contexts again", f.Path(contextsName), err)
	}
	return file.Contexts, nil
}

// SaveContexts replaces them. Only the owner may call it.
func (f Folder) SaveContexts(contexts []job.CellContext) error {
	return durable.Write(f.Path(contextsName), 0o600, func(file *os.File) error {
		return json.NewEncoder(file).Encode(contextsFile{contextsVersion, contexts})
	})
}
