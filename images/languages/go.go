package languages

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/languages/internal/scan"
)

// goPackageLists is where the recipe of the image "go" says where each package of the standard library is.
const goPackageLists = "/usr/local/go/pkg/hutch"

// goBuild leaves out debug data, as "go run" does, since that is much of the time to link.
func goBuild() []string {
	return []string{"go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "{program}", "{sources}"}
}

func adaptGo(d *draft) error {
	if err := findGoPackage(d); err != nil {
		return err
	}
	if at := slices.Index(d.language.Compile, "{sources}"); at >= 0 && d.language.compiler() == "go" {
		// The go command takes no flag after the sources.
		d.argumentsAt = at - len(d.language.Compile)
		if goPackage(d.code) != "main" {
			// Otherwise it would write an archive in the program's place, and succeed.
			d.CompileArgs = append([]string{"-buildmode=exe"}, d.CompileArgs...)
		}
	}
	// Only the go command reads some directives, and records how a program was built.
	needsGo := len(d.CompileArgs) > 0 || bytes.Contains(d.code, []byte("//go:")) || bytes.Contains(d.code, []byte("ReadBuildInfo"))
	if !needsGo && !d.wholeFolder && len(d.companions) == 0 && slices.Equal(d.language.Compile, goBuild()) && d.Exists != nil && d.Exists(goPackageLists) {
		d.beforeCompiler = []string{"/bin/sh", d.driver("build-go.sh"), goPackageLists, d.program(), d.source()}
	}
	return nil
}

// findGoPackage builds the source with the rest of its package. The go command finds go.mod and vendor from the working directory.
func findGoPackage(d *draft) error {
	if strings.HasSuffix(d.name, "_test.go") || strings.ContainsAny(d.name[:1], "._") {
		d.name = "main.go" // The go command passes over such names.
	}
	d.preferInPlace()
	if d.displaced() {
		return nil // The files of a package must share a folder.
	}
	names, err := d.siblings(".", []string{".go"})
	if err != nil {
		return err
	}
	d.wholeFolder = d.read("go.mod") != nil && !isIgnored(d.code)
	for _, name := range names {
		code := d.read(name)
		switch {
		case strings.HasSuffix(name, "_test.go") || name[0] == '_' || isIgnored(code):
		case goPackage(code) == "main" && !hasMain(code, scan.Go):
			d.companions = append(d.companions, name)
		default:
			d.wholeFolder = false
		}
	}
	return nil
}

func isIgnored(code []byte) bool {
	header, _, _ := strings.Cut(string(code), "\npackage ")
	return strings.Contains(header, "//go:build ignore")
}

func goPackage(code []byte) string {
	named := false
	for token := range scan.Tokens(code, scan.Go) {
		if named {
			return string(token.Text)
		}
		named = token.Is("package")
	}
	return ""
}
