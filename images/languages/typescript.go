package languages

import (
	"encoding/json"
	"path"
	"slices"
)

// adaptTypeScript has esbuild join the source and its own modules into one script. Packages are found when that runs.
func adaptTypeScript(d *draft) error {
	if d.Cell {
		d.code, d.env["HUTCH_CELL_LOADER"] = rewriteCellImports(d.code), "ts"
		d.edit().Run = replaced(d.language.Run, "{program}", "{source}")
		return nil
	}
	d.preferInPlace()
	if d.language.compiler() != "esbuild" {
		return nil
	}
	// In CommonJS, import and require both work. Only an ES module has import.meta and a top-level await.
	traits := readJavaScript(d.code)
	d.programExtension, d.compileFlags = ".cjs", []string{"--format=cjs"}
	if traits.needsModule || path.Ext(d.name) == ".mts" {
		d.programExtension, d.compileFlags = ".mjs", []string{"--format=esm"}
	}
	settings := moduleSettings{Allowed: d.AllowedImports, Source: d.program(), Workdir: d.Workdir, Hooks: d.programExtension == ".mjs" || d.AllowedImports != nil}
	text, err := json.Marshal(settings)
	d.env["HUTCH_MODULES"] = string(text)
	d.edit().Run = slices.Insert(slices.Clone(d.language.Run), 1, "--require", d.driver("modules.cjs"))
	return err
}
