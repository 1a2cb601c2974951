package languages

import "testing"

func TestJavaScriptsKindOfModule(t *testing.T) {
	modules := []string{
		"import fs from 'fs'", "import{a}from'a'", "import 'a'", "export const a = 1", "f(import.meta.url)",
		"const a = await f()", "for await (const a of b) {}", "try { await f() } catch {}", "log(`${await f()}`)",
		"async function f() {}\nawait f()", "const f = async () => await g()\nawait f()", "f(async () => 1, await g())",
		"const r = /['`]/; await f()", "a++ / 2; await f() / 3", "#!/usr/bin/env node '\nawait f()",
		"f(async a => a < 1, await g())", "async function f(): Promise<Map<A, () => B>> {}\nawait f()",
	}
	scripts := []string{
		"async function f(): Promise<Record<string, number>> { await g() }", "const f = async <A, B>(): Promise<{n: () => A}> => await g()",
		"require('a')", "import('a').then(f)", "// import a from 'a'\n/* export {} */", "`\nimport a from 'a'\n${`await b`}`",
		"async function f(a = {}) { if (a) { await g() } }", "(async () => { await f() })()", "const f = async x =>\n  await g(x)",
		"class A { async f() { await g() } }", "async function f()\n{\n  await g()\n}", "a.import.b; a.export(); a.await(1)",
		"const o = { import: 1, export: 2, await: 3 }", "const r = /import a/; x = /await b/", "class A { import(a) {} }",
	}
	for want, codes := range map[string][]string{"/w/main.mjs": modules, "/w/main.js": scripts} {
		for _, code := range codes {
			if got := plan(t, "javascript", request(code, nil)).Source; got != want {
				t.Errorf("%q is saved as %s", code, got)
			}
		}
	}
}

func TestPackageJSONDoesNotOverruleTheSource(t *testing.T) {
	for code, want := range map[string]string{"import 'a'": "/w/main.js", "require('a')": "/w/main.cjs", "1": "/w/main.js"} {
		if got := plan(t, "javascript", request(code, files{"package.json": `{"type": "module"}`})).Source; got != want {
			t.Errorf("%q is saved as %s", code, got)
		}
	}
}

func TestImportsInACellBecomeStatements(t *testing.T) {
	for code, want := range map[string]string{
		"import a from 'm'; a":              "var {default: a} = await $import('m');; a",
		"import * as all from 'm'":          "var all = await $import('m');",
		"import a, {b as c,\nd} from \"m\"": "var {default: a} = await $import(\"m\"), {b: c,d} = await $import(\"m\");\n",
		"import 'm'":                        "void await $import('m');",
		"await import('m'); a.import('n')":  "await $import('m'); a.import('n')",
		"export function f() {}":            " function f() {}",
		"'import a from \"m\"'":             "'import a from \"m\"'",
	} {
		if got := rewriteCellImports([]byte(code)); string(got) != want {
			t.Errorf("%q became %q, want %q", code, got, want)
		}
	}
}
