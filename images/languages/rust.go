package languages

import (
	"slices"
	"strings"
)

// adaptRust leaves out the edition where the job gives one, since rustc refuses two.
func adaptRust(d *draft) error {
	isEdition := func(argument string) bool { return strings.HasPrefix(argument, "--edition") }
	if slices.ContainsFunc(d.CompileArgs, isEdition) {
		d.edit().Compile = slices.DeleteFunc(slices.Clone(d.language.Compile), isEdition)
	}
	d.preferInPlace()
	return nil
}
