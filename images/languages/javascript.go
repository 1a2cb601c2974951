package languages

import (
	"bytes"
	"encoding/json"
	"path"

	"github.com/hutch/hutch/images/languages/internal/scan"
)

// testsHook ends a source that has tests. It gives tests.cjs a way into the scope of the source's names.
const testsHook = "\n;globalThis[Symbol.for('hutch.tests')]?.(function () { return eval(arguments[0]); });\n"

// moduleSettings is what modules.cjs takes from its variable.
type moduleSettings struct {
	Allowed []string `json:"allowed"`
	// Hooks asks for ES module hooks, which cost a thread on older versions of Node.
	Hooks bool `json:"hooks"`
	// Source runs from outside Workdir, but its imports are found from there.
	Source  string `json:"source"`
	Workdir string `json:"workdir"`
}

// adaptJavaScript gives the source the extension of its kind of module, since not every Node tells the kinds apart.
func adaptJavaScript(d *draft) error {
	if d.Cell {
		d.code = rewriteCellImports(d.code)
		return nil
	}
	traits := readJavaScript(d.code)
	if extension := path.Ext(d.name); extension != ".mjs" && extension != ".cjs" {
		packageIsModule := d.packageType() == "module"
		switch {
		case traits.isModule && (!packageIsModule || extension != ".js" || d.displaced()):
			d.name = stem(d.name) + ".mjs"
		case !traits.isModule && packageIsModule && (traits.requires || extension != ".js"):
			d.name = stem(d.name) + ".cjs"
		}
	}
	if d.tests == nil {
		d.preferInPlace()
	} else {
		d.code, d.tests = append(d.code, testsHook...), rewriteCellImports(d.tests)
		d.env["HUTCH_TESTS"], d.beforeSource = d.Workdir, []string{"--require", d.driver("tests.cjs")}
	}
	settings := moduleSettings{Allowed: d.AllowedImports, Source: d.source(), Workdir: d.Workdir}
	checked := d.AllowedImports != nil || d.displaced()
	settings.Hooks = traits.importsScript || traits.imports && checked || d.AllowedImports != nil
	if checked || settings.Hooks {
		text, err := json.Marshal(settings)
		d.env["HUTCH_MODULES"], d.beforeSource = string(text), append(d.beforeSource, "--require", d.driver("modules.cjs"))
		return err
	}
	return nil
}

func (d *draft) packageType() string {
	var manifest struct{ Type string }
	_ = json.Unmarshal(clean(string(d.read("package.json"))), &manifest) // Node reports one that is malformed.
	return manifest.Type
}

type javaScriptTraits struct {
	// isModule is set by syntax that only an ES module may have, and needsModule by that which no script can stand for.
	needsModule       bool
	isModule          bool
	requires, imports bool
	// importsScript is set by the import of a neighbour whose extension does not tell its kind.
	importsScript bool
}

func readJavaScript(code []byte) javaScriptTraits {
	var (
		traits           javaScriptTraits
		functions        asyncFunctions
		beforeLast, last scan.Token
	)
	for token := range scan.Tokens(code, scan.JavaScript) {
		functions.follow(last, token)
		switch {
		case beforeLast.Is("."):
		case last.Is("import"):
			traits.imports, traits.needsModule = true, traits.needsModule || token.Is(".")
			traits.isModule = traits.isModule || token.Is(".") || last.Depth == 0 && !token.Is("(")
		case last.Is("export"):
			traits.isModule = traits.isModule || last.Depth == 0
		case last.Is("await"):
			startsOperand := token.Kind != scan.Punctuation || token.Is("(") || token.Is("[")
			traits.needsModule = traits.needsModule || startsOperand && !functions.heldAwait
			traits.isModule = traits.isModule || traits.needsModule
		case last.Is("require") && token.Is("("), last.Is("module") && token.Is("."), last.Is("__dirname"):
			traits.requires = true
		}
		if token.Kind == scan.Literal && (last.Is("from") || last.Is("import") || beforeLast.Is("import")) {
			name := bytes.Trim(token.Text, "\"'`")
			traits.importsScript = traits.importsScript || bytes.HasPrefix(name, []byte(".")) && bytes.HasSuffix(name, []byte(".js"))
		}
		beforeLast, last = last, token
	}
	return traits
}

// asyncFunctions tells whether an await is inside an async function. Only the outermost matters: it reaches from the word
// async to the end of its body, or for an arrow without braces to the end of the expression.
type asyncFunctions struct {
	open  bool
	depth int
	// angles counts the < that are open in TypeScript's signature of one, until its body begins.
	angles int
	inBody bool
	// heldAwait is whether the latest await was inside one.
	heldAwait bool
}

func (f *asyncFunctions) follow(last, token scan.Token) {
	if f.open && !f.inBody && token.Depth == f.depth {
		switch arrow := last.Is("=") && token.Is(">"); {
		case token.Is("<"):
			f.angles++
		case token.Is(">") && !arrow:
			f.angles--
		case f.angles <= 0:
			f.inBody = arrow || token.Is("{")
		}
	}
	if f.open && token.Depth <= f.depth && (f.angles <= 0 || token.Is(";")) {
		endsValue := last.Kind != scan.Punctuation && !last.Is("await") || last.Is(")") || last.Is("]")
		newStatement := token.StartsLine && token.Kind == scan.Word && endsValue
		f.open = token.Depth == f.depth && !token.Is(";") && !token.Is(",") && !token.Is("}") && !newStatement
	}
	if !f.open && token.Is("async") {
		f.open, f.depth, f.angles, f.inBody = true, token.Depth, 0, false
	}
	if token.Is("await") {
		f.heldAwait = f.open
	}
}
