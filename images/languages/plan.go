package languages

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Request is a job's code and what a Plan for it depends on. Paths are absolute, as the sandbox sees them.
type Request struct {
	Code, Filename    string
	Args, CompileArgs []string
	// SourceDir is where the source will be saved: Workdir if it can be, else BuildDir.
	Workdir, SourceDir, BuildDir, DriverDir string
	// Exists reports whether the sandbox has a path.
	Exists func(path string) bool
	// Files is Workdir, where the other files of a program are. Nil stands for an empty folder.
	Files         fs.FS
	Memory, Stack int64
	CPUs          float64
	// AllowedImports is nil for any module.
	AllowedImports []string
	// Cell asks for the command of an interpreter that takes cells, and for Code in the form that it takes.
	Cell bool
	// Buffered says that only the whole output counts, so that none need be written before the program ends.
	Buffered bool
	// SingleProcess says that the run phase can start no other program.
	SingleProcess bool
	// Tests, unless empty, run after Code and see its names.
	Tests string
	// CheckSyntax asks for a Compile that only reads the code, in a language that has no compiler.
	CheckSyntax bool
}

// Plan is how to run some code.
type Plan struct {
	// Source is where Code must be saved. A cell has none.
	Source string
	Code   []byte
	// Compile is empty for a language that has no such phase.
	Compile, Run []string
	// Env goes over the image's variables and under the job's.
	Env map[string]string
	// Channel says that Run reads requests on descriptor 3 and replies on 4.
	Channel bool
	// Tests is nil, or else Run is a driver that takes them on its Channel.
	Tests []byte
}

// draft is a Plan that a dialect may still change.
type draft struct {
	Request
	language *Language
	code     []byte
	tests    []byte
	// name is the source's file name, and main its stem or its class.
	name, main string
	// inPlace is a file of Workdir that is the source already.
	inPlace string
	// companions are compiled with the source; if wholeFolder is set, as a folder.
	companions  []string
	wholeFolder bool
	// beforeCompiler and compileFlags stand around the compiler's name, and beforeSource is in the run command.
	beforeCompiler, compileFlags, beforeSource []string
	// argumentsAt is where CompileArgs go, counted back from the end of the row's command.
	argumentsAt      int
	programExtension string

	env                  map[string]string
	filesSeen, bytesRead int
}

// Plan returns the way to run the request's code. An error means that the request is at fault.
func (l *Language) Plan(r Request) (Plan, error) {
	if r.Cell && !l.HasCells() {
		return Plan{}, fmt.Errorf("%s has no cells, which are for python, javascript, typescript, java, r and bash: leave out cell (--cell)", l.Name)
	}
	if r.AllowedImports != nil && !l.dialect.checksImports {
		return Plan{}, fmt.Errorf("allowed_imports (--allow-import) is for python, javascript and typescript: leave it out for %s", l.Name)
	}
	if len(r.CompileArgs) > 0 && (len(l.Compile) == 0 || r.Cell) {
		return Plan{}, fmt.Errorf("compile_args (--compile-arg) has no compiler to go to, since this %s code is not compiled: leave it out", l.Name)
	}
	if r.Tests != "" && !l.dialect.runsTests {
		return Plan{}, fmt.Errorf("test_code (--test) is for python and javascript: judge %s with cases, or put the tests in its code", l.Name)
	}
	d := &draft{Request: r, language: l, code: clean(r.Code), name: l.sourceName(r.Filename), env: ThreadEnv(r.CPUs)}
	if d.main = stem(d.name); r.Tests != "" {
		d.tests = append(clean(r.Tests), '\n')
	}
	if l.dialect.adapt != nil {
		if err := cmp.Or(l.dialect.adapt(d), d.checkSiblings()); err != nil {
			return Plan{}, err
		}
	}
	return d.finish(), nil
}

// sourceName keeps the user's name, but a compiler tells the language by the extension.
func (l *Language) sourceName(given string) string {
	name := cmp.Or(given, "main"+l.Extensions[0])
	if len(l.Compile) > 0 && !slices.Contains(l.Extensions, path.Ext(name)) {
		return cmp.Or(stem(name), "main") + l.Extensions[0]
	}
	return name
}

func (d *draft) finish() Plan {
	l, values := d.language, strings.NewReplacer(d.placeholders()...)
	plan := Plan{Code: d.code, Env: d.env, Channel: d.Cell || d.AllowedImports != nil || d.tests != nil, Tests: d.tests}
	for name, value := range l.Env {
		plan.Env[name] = values.Replace(value)
	}
	if d.Cell {
		d.inPlace = d.driver(l.dialect.cellDriver)
		plan.Run = d.expand(l.Run, values)
		return plan
	}
	plan.Source = path.Join(d.SourceDir, d.name)
	if len(l.Compile) > 0 {
		at := len(l.Compile) + d.argumentsAt
		own := slices.Insert(d.expand(l.Compile[:at], values), 1, d.compileFlags...)
		plan.Compile = slices.Concat(d.beforeCompiler, own, d.CompileArgs, d.expand(l.Compile[at:], values))
	} else if d.CheckSyntax && l.dialect.syntaxCheck != nil {
		plan.Compile = slices.Concat(d.expand(l.Run[:1], values), l.dialect.syntaxCheck, []string{d.source()})
	}
	at := max(0, slices.Index(l.Run, "{source}"))
	plan.Run = slices.Concat(d.expand(l.Run[:at], values), d.beforeSource, d.expand(l.Run[at:], values), d.Args)
	return plan
}

// edit returns the draft's own copy of its row. Its lists and map are still the table's.
func (d *draft) edit() *Language {
	d.language = new(*d.language)
	return d.language
}

// replaced returns a copy of a command with one word in place of another.
func replaced(command []string, old, word string) []string {
	command = slices.Clone(command)
	if at := slices.Index(command, old); at >= 0 {
		command[at] = word
	}
	return command
}

func (d *draft) source() string { return cmp.Or(d.inPlace, path.Join(d.SourceDir, d.name)) }

func (d *draft) program() string { return path.Join(d.BuildDir, "main"+d.programExtension) }

func (d *draft) sources() []string {
	if d.wholeFolder {
		return []string{d.Workdir}
	}
	sources := []string{d.source()}
	for _, name := range d.companions {
		sources = append(sources, path.Join(d.Workdir, name))
	}
	return sources
}

func (d *draft) driver(name string) string { return path.Join(d.DriverDir, name) }

// displaced reports whether the source runs from elsewhere than the folder that has the program's other files.
func (d *draft) displaced() bool { return path.Dir(d.source()) != path.Clean(d.Workdir) }

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
