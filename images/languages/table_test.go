package languages

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func load(t *testing.T, file string) (*Table, error) {
	t.Helper()
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, fileName), []byte(file), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(home)
}

func TestBuiltInRowsPassTheChecksOfAUsersRow(t *testing.T) {
	owners := map[string]string{}
	for _, l := range builtin() {
		if err := l.validate(); err != nil || l.Official == "" && l.Name != "typescript" { // No official image has esbuild.
			t.Errorf("%s: official image %q, error %v", l.Name, l.Official, err)
		}
		for _, key := range slices.Concat([]string{l.Name}, l.Aliases, l.Extensions) {
			if owners[key] != "" {
				t.Errorf("%q belongs to %s and to %s", key, owners[key], l.Name)
			}
			owners[key] = l.Name
		}
	}
}

func TestFind(t *testing.T) {
	table := &Table{rows: builtin()}
	for name, want := range map[string]string{"Python3": "python", " JS ": "javascript", "C++": "cpp", "golang": "go", "R": "r"} {
		if l, err := table.Find(name); err != nil || l.Name != want {
			t.Errorf("Find(%q) = %v, %v; want %s", name, l, err, want)
		}
	}
	if _, err := table.Find("jvaa"); err == nil || !strings.Contains(err.Error(), `nearest is "java", of python, `) {
		t.Errorf("a misspelt name gave %v", err)
	}
}

func TestDetect(t *testing.T) {
	for _, c := range []struct{ filename, code, want string }{
		{"a.py", "#!/bin/sh\n", "python"},
		{"A.PY", "", "python"},
		{"a.c", "", "c"},
		{"a.C", "", "cpp"},
		{"a.r", "", "r"},
		{"tool", "#!/usr/bin/python3.12\n", "python"},
		{"tool.txt", "\ufeff#! /usr/bin/env -S A=1 node --flag\r\n", "javascript"},
		{"", "#!/usr/bin/env Rscript", "r"},
		{"", "\xff\xfe#\x00!\x00s\x00h\x00", "bash"},
		{"tool", "#!/usr/bin/perl\n", ""},
		{"tool", "#!\n", ""},
		{"", "print(1)", ""},
	} {
		l, err := (&Table{rows: builtin()}).Detect(c.filename, c.code)
		if c.want == "" && (err == nil || !strings.Contains(err.Error(), "--lang")) || c.want != "" && (err != nil || l.Name != c.want) {
			t.Errorf("Detect(%q, %q) = %v, %v; want %q", c.filename, c.code, l, err, c.want)
		}
	}
}

func TestTheUsersFileAddsAndOverrides(t *testing.T) {
	table, err := load(t, "\ufeff{\"version\": 1,\r\n"+`"languages": [
		{"name": "Python", "image": "python-data", "env": {"PYTHONHASHSEED": "0"}},
		{"name": "dash", "aliases": ["SH"], "extensions": ["sh"], "image": "base", "run": ["dash", "-c", "echo ${HOME} {a,b}", "{source}"]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	python, _ := table.Find("py")
	if python.Image != "python-data" || !python.HasCells() || len(python.Env) != 2 || python.Run[0] != "python3" {
		t.Errorf("the changed row is %+v", python)
	}
	byAlias, _ := table.Find("sh")
	byExtension, _ := table.Detect("a.sh", "")
	if byAlias.Name != "dash" || byExtension != byAlias || byAlias.HasCells() {
		t.Errorf("sh is %+v, and .sh is %+v", byAlias, byExtension)
	}
}

func TestABadFileIsExplained(t *testing.T) {
	row := func(fields string) string { return `{"languages": [{` + fields + `}]}` }
	for file, want := range map[string]string{
		`{"languages": [`:                                 "ends too soon",
		`{"version": 2}`:                                  "upgrade hutch",
		strings.Repeat(" ", maxFileSize+1):                "larger than 1 MiB",
		row(`"name": "c", "compiel": []`):                 `nearest is "languages[0].compile"`,
		row(`"image": "base"`):                            "languages[0]: it has no name",
		row(`"name": "x"`):                                "no image",
		row(`"name": "c", "run": []`):                     "no run command",
		row(`"name": "c", "extensions": []`):              "needs extensions",
		row(`"name": "c", "run": ["{programme}"]`):        "the nearest is {program}",
		row(`"name": "c", "compile": ["cc {sources}"]`):   "a word of its own",
		row(`"name": "bash", "run": ["bash <{source}"]`):  "where cells put their driver",
		row(`"name": "c", "env": {"A=B": "is not name"}`): "not the name of a variable",
	} {
		if _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), fileName) {
			t.Errorf("%.80s: got %v, want %q", file, err, want)
		}
	}
}
