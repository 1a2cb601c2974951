package languages

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hutch/hutch/images/languages/internal/scan"
)

// javacArchive holds the compiler's classes, ready to map. The java image has it.
const javacArchive = "/usr/local/share/hutch/javac.jsa"

// isJavaProgram is true for code that has a main method, which a cell would only declare.
func isJavaProgram(code []byte) bool {
	unit := readJava(code)
	return unit.main != "" || unit.implicit
}

func adaptJava(d *draft) error {
	if d.Cell {
		// The launcher compiles the driver, which takes its channel by the descriptors' numbers.
		d.edit().Run = slices.Insert(replaced(d.language.Run, "{main}", "{source}"), 1, "--add-opens=java.base/java.io=ALL-UNNAMED")
		return nil
	}
	const longestClassName = 240
	unit := readJava(d.code)
	outermost, _, _ := strings.Cut(unit.main, "$")
	if d.Filename == "" {
		d.name = "Main.java"
	} else {
		outermost = ""
	}
	if name := cmp.Or(unit.public, outermost); name != "" && len(name) <= longestClassName {
		d.name = name + ".java"
	}
	d.main = unit.prefix + cmp.Or(unit.main, unit.public, unit.first, stem(d.name))
	if unit.implicit {
		d.main = stem(d.name)
	}
	// Naming an archive that is missing would turn off the JDK's own too.
	if d.Exists != nil && d.Exists(javacArchive) && d.language.compiler() == "javac" {
		d.compileFlags = []string{"-J-XX:SharedArchiveFile=" + javacArchive, "-J-Xlog:cds*=off"}
	}
	return d.addJavaCompanions(unit)
}

func (l *Language) compiler() string {
	if len(l.Compile) == 0 {
		return ""
	}
	return l.Compile[0]
}

// addJavaCompanions adds the files beside the source that it names, or that those name. javac would look for them only
// in the folder of their package.
func (d *draft) addJavaCompanions(unit javaUnit) error {
	names, err := d.siblings(".", []string{".java"})
	if len(names) == 0 {
		return err
	}
	unused := map[string]bool{}
	for _, name := range names {
		unused[stem(name)] = true
	}
	for _, declared := range unit.topLevel {
		delete(unused, declared)
	}
	follow := func(code []byte) {
		for token := range scan.Tokens(code, scan.Java) {
			if unused[string(token.Text)] {
				delete(unused, string(token.Text))
				d.companions = append(d.companions, string(token.Text)+".java")
			}
		}
	}
	follow(d.code)
	for next := 0; next < len(d.companions); next++ {
		follow(d.read(d.companions[next]))
	}
	slices.Sort(d.companions)
	return nil
}
