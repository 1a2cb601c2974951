package languages

import (
	"embed"
	"io/fs"
)

//go:embed drivers/*.py drivers/*.cjs drivers/*.mjs drivers/*.bash drivers/*.sh drivers/*.R drivers/*.java
var drivers embed.FS

// Drivers returns the programs that run cells, check imports and build Go inside a sandbox. They belong in Request.DriverDir.
func Drivers() fs.FS {
	flat, _ := fs.Sub(drivers, "drivers") // Only a malformed name can fail.
	return flat
}
