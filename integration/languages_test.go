package integration

import (
	"encoding/json"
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
		if len(rows) != 8 || rows[0].Name != "python" || rows[0].Installed != installed || !rows[0].Cells {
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

func TestGoCacheIsEachJobsOwn(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"go"}, func(t *testing.T, _ *home, run runner) {
		shell := func(script string) result { return run(fields{"image": "go", "language": "bash", "code": script}) }
		shell(`touch "$GOCACHE/left" && rm "$GOCACHE"/00/*`).expect(t, want{})
		shell(`test ! -e "$GOCACHE/left" && ls "$GOCACHE"/00/*`).expect(t, want{})
	})
}
