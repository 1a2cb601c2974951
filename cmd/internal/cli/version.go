package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version and commit are set with -ldflags -X where the Go toolchain cannot read them from git.
var version, commit string

// Build says what a program was built from.
type Build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// ReadBuild describes this program.
func ReadBuild() Build {
	build := Build{Version: "(devel)", Commit: "unknown", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = setting.Value
			}
		}
	}
	if version != "" {
		build.Version = version
	}
	if commit != "" {
		build.Commit = commit
	}
	return build
}

func (b Build) String() string {
	return fmt.Sprintf("%s (commit %s, %s, %s)", b.Version, b.Commit, b.Go, b.Platform)
}
