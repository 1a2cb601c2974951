package languages

import "strings"

// builtin makes the rows on demand: a package-level table would be built at every start of the binary.
func builtin() []*Language {
	words := strings.Fields
	const (
		jvm       = "-XX:+UseSerialGC -XX:-UsePerfData -XX:ActiveProcessorCount={threads} -Xshare:auto"
		node      = "node --max-old-space-size={old_mb} --stack-size={script_stack_kb}"
		classPath = "{workdir}:{workdir}/*:{workdir}/lib/*"
	)
	return []*Language{{
		Name: "python", Aliases: words("py python3 py3"), Extensions: words(".py .pyw"),
		Image: "python", Official: "docker.io/library/python:3-slim",
		Run: words("python3 {source}"),
		// What was printed before a timeout or a kill must not die in a buffer.
		Env: map[string]string{"PYTHONUNBUFFERED": "1"},
		dialect: dialect{
			adapt: adaptPython, cellDriver: "hutch_cell.py", checksImports: true, runsTests: true,
			syntaxCheck: []string{"-I", "-S", "-c", "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"},
		},
	}, {
		Name: "javascript", Aliases: words("js node nodejs node.js"), Extensions: words(".js .mjs .cjs"),
		Image: "javascript", Official: "docker.io/library/node:lts-slim",
		Run:     words(node + " {source}"),
		dialect: dialect{adapt: adaptJavaScript, cellDriver: "cell.cjs", checksImports: true, runsTests: true, syntaxCheck: words("--check")},
	}, {
		Name: "typescript", Aliases: words("ts"), Extensions: words(".ts .mts .cts"),
		Image:   "typescript",
		Compile: words("esbuild {source} --bundle --packages=external --platform=node --sourcemap=inline --log-level=error --outfile={program}"),
		Run:     words(node + " --enable-source-maps {program}"),
		dialect: dialect{adapt: adaptTypeScript, cellDriver: "cell.cjs", checksImports: true},
	}, {
		Name: "java", Extensions: words(".java"),
		Image: "java", Official: "docker.io/library/eclipse-temurin:21",
		Compile: words("javac -J" + strings.ReplaceAll(jvm, " ", " -J") + " -J-XX:TieredStopAtLevel=1 -J-Xmx{compile_heap_mb}m" +
			" -proc:none -encoding UTF-8 -d {build} -cp " + classPath +
			" -sourcepath {workdir}:{workdir}/src:{workdir}/src/main/java {sources}"),
		Run:     words("java " + jvm + " -Xmx{heap_mb}m -XX:MaxNewSize={young_mb}m -Xss{stack_kb}k -Dfile.encoding=UTF-8 -cp {build}:" + classPath + " {main}"),
		dialect: dialect{adapt: adaptJava, cellDriver: "Cell.java", isProgram: isJavaProgram},
	}, {
		Name: "go", Aliases: words("golang"), Extensions: words(".go"),
		Image: "go", Official: "docker.io/library/golang:1",
		Compile: goBuild(),
		Run:     words("{program}"),
		dialect: dialect{adapt: adaptGo},
	}, {
		Name: "bash", Aliases: words("sh shell"), Extensions: words(".sh .bash"),
		Image: "base", Official: "docker.io/library/debian:stable-slim",
		Run:     words("bash {source}"),
		dialect: dialect{cellDriver: "cell.bash", syntaxCheck: words("-O extglob -n")},
	}, {
		Name: "r", Aliases: words("rscript"), Extensions: words(".R .r"),
		Image: "r", Official: "docker.io/library/r-base:latest",
		Run:     words("Rscript {source}"),
		dialect: dialect{adapt: adaptR, cellDriver: "cell.R", syntaxCheck: words("-e invisible(parse(commandArgs(TRUE)))")},
	}, {
		Name: "c", Aliases: words("gcc"), Extensions: words(".c"),
		Image: "c", Official: "docker.io/library/gcc:latest",
		Compile: words("gcc -O2 -pipe -pthread -I {workdir} -o {program} {sources} -lm"),
		Run:     words("{program}"),
		dialect: dialect{adapt: adaptC},
	}, {
		Name: "cpp", Aliases: words("c++ cxx cc g++ cplusplus"), Extensions: words(".cpp .cc .cxx .c++ .C"),
		Image: "c", Official: "docker.io/library/gcc:latest",
		Compile: words("g++ -std=gnu++20 -O2 -pipe -pthread -I {workdir} -o {program} {sources}"),
		Run:     words("{program}"),
		dialect: dialect{adapt: adaptC},
	}, {
		Name: "rust", Aliases: words("rs"), Extensions: words(".rs"),
		Image: "rust", Official: "docker.io/library/rust:slim",
		Compile: words("rustc --edition=2021 -C opt-level=3 --crate-name=main -o {program} {source}"),
		Run:     words("{program}"),
		dialect: dialect{adapt: adaptRust},
	}}
}
