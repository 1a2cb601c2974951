package integration

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLanguagesSaysWhichAreInstalled(t *testing.T) {
	t.Parallel()
	for installed, h := range map[bool]*home{true: newHome(t, "python"), false: newEmptyHome(t)} {
		var rows []struct {
			Name             string
			Installed, Cells bool
		}
		check(t, json.Unmarshal([]byte(h.must("languages", "--json")), &rows))
		if len(rows) != 10 || rows[0].Name != "python" || rows[0].Installed != installed || !rows[0].Cells {
			t.Errorf("installed = %v: %+v", installed, rows)
		}
		if out := h.call("languages"); !strings.Contains(out.stdout, "golang") || !installed && !strings.Contains(out.stderr, "image build") {
			t.Errorf("installed = %v: %+v", installed, out)
		}
	}
}

func TestLanguagesOfTheUser(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	save := func(rows string) {
		check(t, os.WriteFile(filepath.Join(h.Dir, "languages.json"), []byte(`{"version": 1, "languages": [`+rows+`]}`), 0o644))
	}
	save(`{"name": "upper", "extensions": [".up"], "image": "base", "run": ["sh", "{program}"], "env": {"NAME": "{main}"},
		"compile": ["sh", "-c", "tr A-Z a-z <\"$0\" | sed s/name/NAME/ >\"$1\"", "{source}", "{program}"]}`)
	if out := h.must("run", h.write("shout.up", "ECHO $NAME $1"), "again"); out != "shout again\n" {
		t.Errorf("got %q", out)
	}
	save(`{"name": "upper"}`)
	if out := h.call("run", "--lang", "bash", "-c", "true"); out.code != 125 || !strings.Contains(out.stderr, "languages.json: languages[0]") {
		t.Errorf("a bad file gave %+v", out)
	}
}

func TestLanguagesReadFilesAsTheyWereSaved(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python", "r")
	for name, saved := range map[string]string{
		"latin.py": "# coding: latin-1\r\nprint('\xe9')\r\n",
		"marked.R": "\ufeffcat('é\r\n')\r\n",
		"script":   "\ufeff#!/usr/bin/env bash\r\necho é\r\n",
		"wide.py":  "\xff\xfep\x00r\x00i\x00n\x00t\x00(\x00'\x00\xe9\x00'\x00)\x00",
	} {
		if out := h.must("run", h.write(name, saved)); out != "é\n" {
			t.Errorf("%s printed %q", name, out)
		}
	}
}

func TestLanguagesFindNeighboursInAMountedFolder(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python", "javascript")
	h.write("project/near.py", "N = 1")
	h.write("project/near.js", "export const n = 1")
	mount := h.Work + "/project:/home/user"
	for name, code := range map[string]string{"a.py": "import near; print(near.N)", "a.js": "import { n } from './near.js'; console.log(n)"} {
		if out := h.must("run", "--mount", mount, h.write(name, code)); out != "1\n" {
			t.Errorf("%s printed %q", name, out)
		}
	}
}

func TestGoCommandBuildsWheneverItsResultCouldDiffer(t *testing.T) {
	t.Parallel()
	// Only the go command records in a program how it was built.
	const code = `package main
import ("bytes"; "os"; "strings")
func main() { own, _ := os.ReadFile(os.Args[0]); print(bytes.Contains(own, []byte(strings.ToLower("BUILD\t-COMPILER")))) }`
	run := newHome(t, "go").batchRunner()
	run(fields{"language": "go", "code": code}).expect(t, want{"stderr": "false"})
	for name, j := range map[string]fields{
		"a variable":         {"env": fields{"GOFLAGS": "-tags=mine"}},
		"a saved setting":    {"setup": []string{"go env -w GOFLAGS=-tags=mine"}},
		"a module above":     {"workdir": "/tmp/a/b", "files": []fields{{"path": "/tmp/go.mod", "content": "module m\ngo 1.21"}}},
		"a directive":        {"code": "//go:debug panicnil=1\n" + code},
		"a missing package":  {"setup": []string{"rm $(sed -n 's/^packagefile bytes=//p' /usr/local/go/pkg/hutch/all)"}},
		"another go on PATH": {"setup": []string{"ln -s /usr/local/go/bin/go /usr/bin/go"}, "user": "root"},
	} {
		t.Log(name)
		all := fields{"language": "go", "code": code}
		maps.Copy(all, j)
		run(all).expect(t, want{"stderr": "true"})
	}
	run(fields{"language": "go", "code": "package main\nimport _ \"internal/cpu\"\nfunc main() {}"}).
		expect(t, want{"status": "compile_error", "stderr has": "use of internal package"})
	run(fields{"image": "go", "command": []string{"go", "env"}}).expect(t, want{"changes": fields{}})
}

func TestGoCacheIsEachJobsOwn(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"go"}, func(t *testing.T, _ *home, run runner) {
		shell := func(script string) result { return run(fields{"image": "go", "language": "bash", "code": script}) }
		shell(`touch "$GOCACHE/left" && rm "$GOCACHE"/00/*`).expect(t, want{})
		shell(`test ! -e "$GOCACHE/left" && ls "$GOCACHE"/00/*`).expect(t, want{})
	})
}
