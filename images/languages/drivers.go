package languages

import (
	"embed"
	"io/fs"
)

//go:embed drivers/*.py drivers/*.cjs drivers/*.mjs drivers/*.bash drivers/*.R
var drivers embed.FS

// Drivers returns the programs that run cells and check imports inside a sandbox. They belong in Request.DriverDir.
func Drivers() fs.FS {
	flat, _ := fs.Sub(drivers, "drivers") // Only a malformed name can fail.
	return flat
}
