package languages

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"
)

type files = map[string]string

func request(code string, beside files) Request {
	folder := fstest.MapFS{}
	for name, content := range beside {
		folder[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return Request{Code: code, Files: folder, Workdir: "/w", SourceDir: "/w", BuildDir: "/b", DriverDir: "/d", Memory: 512 << 20, CPUs: 1}
}

func language(name string) *Language { return (&Table{rows: builtin()}).named(name) }

func plan(t *testing.T, name string, r Request) Plan {
	t.Helper()
	p, err := language(name).Plan(r)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestSourceRunsAsACleanCopyDoes(t *testing.T) {
	const code = "first é\nsecond\n"
	crlf := strings.ReplaceAll(code, "\n", "\r\n")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, l := range builtin() {
		want := plan(t, l.Name, request(code, nil))
		for _, saved := range []string{"\ufeff" + code, crlf, strings.ReplaceAll(code, "\n", "\r"), string(wide)} {
			if got := plan(t, l.Name, request(saved, nil)); !reflect.DeepEqual(got, want) || string(got.Code) != code {
				t.Errorf("%s: %q became %q", l.Name, saved, got.Code)
			}
		}
	}
}

func TestACodingLineIsKeptOnlyWhileItIsTrue(t *testing.T) {
	for code, want := range map[string]string{
		"# -*- coding: latin-1 -*-\n'é'":         "# -*- coding: utf-8 -*-\n'é'",
		"#!/bin/python\n# fileencoding=gbk\n'世'": "#!/bin/python\n# fileencoding=utf-8\n'世'",
		"# coding: latin-1\n'\xe9'":              "",
		"# coding: utf-7\n'+AOk-'":               "",
		"x = 'é'\n# coding: latin-1\n":           "",
		"#\n#\n# coding: latin-1 é":              "",
	} {
		if want == "" {
			want = code
		}
		if got := plan(t, "python", request(code, nil)).Code; string(got) != want {
			t.Errorf("%q became %q", code, got)
		}
	}
}

func TestNamesAndArgumentsStayText(t *testing.T) {
	r := request("", nil)
	r.Filename, r.Args = "-a b{main}.py", []string{"{source}", "$(x) y"}
	if got, want := plan(t, "python", r).Run, []string{"python3", "/w/-a b{main}.py", "{source}", "$(x) y"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestCompilersGetANameThatTheyTake(t *testing.T) {
	for _, c := range [][3]string{{"cpp", "a.c", "a.cpp"}, {"c", "prog", "prog.c"}, {"go", "a_test.go", "main.go"}, {"bash", "tool", "tool"}} {
		r := request("", nil)
		r.Filename = c[1]
		if got := plan(t, c[0], r).Source; got != "/w/"+c[2] {
			t.Errorf("%s saved %s as %s", c[0], c[1], got)
		}
	}
}

func TestHeapsAndPoolsFollowTheLimits(t *testing.T) {
	for mebibytes, heap := range map[int64]int{32: 16, 128: 92, 512: 464, 4096: 3936} {
		r := request("", nil)
		r.Memory, r.CPUs = mebibytes<<20, 2.5
		p := plan(t, "java", r)
		if !slices.Contains(p.Run, fmt.Sprintf("-Xmx%dm", heap)) || !slices.Contains(p.Run, "-XX:ActiveProcessorCount=3") ||
			!slices.Contains(p.Compile, fmt.Sprintf("-J-Xmx%dm", max(heap, 464))) || p.Env["OPENBLAS_NUM_THREADS"] != "3" {
			t.Errorf("with %d MiB: %+v", mebibytes, p)
		}
	}
}

func TestTheOtherFilesOfAProgram(t *testing.T) {
	const goMain, goHelper = "package main\nfunc main() {}", "package main\nfunc (t T) main() {}"
	for _, c := range []struct {
		language, code string
		beside         files
		want           string
	}{
		{"c", "#include \"lib/v.h\"\n#include \"table.c\"\n#include \"../up.h\"", files{
			"util.c": "// int main()\nchar *s = \"main(\";", "other.c": "int main(void) {}", "table.c": "", "lib/v.c": "", "tests/t.c": "", "._util.c": "",
		}, "/w/main.c /w/util.c /w/lib/v.c"},
		{"cpp", "", files{"a.cc": "int n = 1'0; auto s = R\"x(\" main( )x\"; void App::main() {}", "b.c": ""}, "/w/main.cpp /w/a.cc"},
		{"go", goMain, files{"a.go": goHelper, "a_test.go": goHelper, "b.go": goMain, "c.go": "package c"}, "/w/main.go /w/a.go"},
		{"go", goMain, files{"go.mod": "module m", "a.go": goHelper, "gen.go": "//go:build ignore\n\n" + goMain}, "/w"},
		{"go", goMain, files{"go.mod": "module m", "library.go": "package m"}, "/w/main.go"},
		{"java", "class M { A a; } class Own {}", files{"A.java": "B b; A a;", "B.java": "", "ATest.java": "", "Own.java": ""}, "/w/Main.java /w/A.java /w/B.java"},
	} {
		compile := plan(t, c.language, request(c.code, c.beside)).Compile
		compile = slices.DeleteFunc(compile, func(word string) bool { return word == "-lm" })
		if got := compile[len(compile)-len(strings.Fields(c.want)):]; strings.Join(got, " ") != c.want {
			t.Errorf("%s beside %v: got %q, want it to end in %s", c.language, c.beside, compile, c.want)
		}
	}
}

func TestWhatALanguageCannotDoIsRefused(t *testing.T) {
	cell, checked, crowded := request("", nil), request("", nil), files{}
	cell.Cell, checked.AllowedImports = true, []string{}
	for i := range maxSiblings + 1 {
		crowded[fmt.Sprintf("%d.c", i)] = ""
	}
	for want, r := range map[string]Request{"--cell": cell, "--allow-import": checked, "more than 1000": request("", crowded)} {
		if _, err := language("c").Plan(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzPlan(f *testing.F) {
	for _, seed := range []string{
		"package a; public class A { class B { static void main(String[] a) {} } }", "import a, {b as c} from './d.js'; `${await x}` / /[/]/",
		"#include \"a/b.h\"\nR\"x(", "# coding: x\né", "import import('a') 'b' export export", "/*",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, code string) {
		for _, l := range builtin() {
			r := request(code, files{"a" + l.Extensions[0]: code})
			if p := plan(t, l.Name, r); !strings.HasPrefix(p.Source, "/w/") || strings.ContainsAny(p.Source[len("/w/"):], "/\x00") {
				t.Errorf("%s saves the source as %q", l.Name, p.Source)
			}
			if r.Cell = l.HasCells(); r.Cell {
				if got := plan(t, l.Name, r).Code; strings.Count(string(got), "\n") < strings.Count(string(clean(code)), "\n") {
					t.Errorf("%s: a cell lost lines: %q", l.Name, got)
				}
			}
		}
	})
}
