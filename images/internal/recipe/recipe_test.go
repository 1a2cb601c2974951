package recipe

import (
	"slices"
	"strings"
	"testing"
)

func TestStockRecipesStandOnBase(t *testing.T) {
	want := []string{"base", "c", "go", "java", "javascript", "polyglot", "python", "python-data", "r", "rust", "typescript"}
	if got := StockNames(); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Fatalf("got %q", got)
	}
	var ancestors func(string) []string
	ancestors = func(name string) []string {
		all := []string{name}
		for _, parent := range Stock(name).From {
			all = append(all, ancestors(parent)...)
		}
		return all
	}
	for _, name := range want {
		if !slices.Contains(ancestors(name), "base") || !slices.Contains(ancestors("polyglot"), name) {
			t.Errorf("%s is not between base and polyglot", name)
		}
	}
}

func TestRecipeAsWindowsSavesIt(t *testing.T) {
	r, err := parse([]byte("\uFEFF{\r\n\"from\": \"base\",\r\n\"packages\": [\"g++\", \"jq=1.6-2.1\"], \"env\": {\"B\": \"2\", \"A\": \"\"}\r\n}\r\n\r\n"))
	if err != nil || r.From[0] != "base" || !slices.Equal(r.Variables(), []string{"A=", "B=2"}) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestBadRecipesNameTheirFault(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                                     `"from" must name one`,
		`{"from": ["a", "b"]}`:                                   `"from" must name one`,
		`{"from": 3}`:                                            "an image's name",
		`{"from": "a", "version": 2}`:                            "upgrade hutch",
		`{"from": "a", "pakages": []}`:                           `"packages"`,
		`{"from": "a", "packages": ["-o"]}`:                      "no Debian package",
		`{"from": "a", "packages": ["jq curl"]}`:                 "one name in each string",
		`{"from": "a", "packages": ["bash-"]}`:                   "no Debian package",
		`{"from": "a", "packages": ["./x.deb"]}`:                 "no Debian package",
		`{"from": "a", "env": {"A=B": ""}}`:                      "no variable",
		`{"from": "a", "files": [{"path": "x", "content": ""}]}`: "must be absolute",
		`{"from": "a", "files": [{"path": "/x"}]}`:               `"source" or "content"`,
		`{"from": "a", "files": [{"path": "/x", "source": "x", "owner": "me"}]}`: `"root" or "user"`,
		"FROM debian\nRUN true\n":      "JSON object",
		strings.Repeat(" ", largest+1): "larger than",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"from": "base", "packages": ["jq"], "run": ["true"], "env": {"A": "b"}, "files": [{"path": "/a", "content": ""}], "limits": {}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := parse(text)
		if err != nil {
			return
		}
		for _, name := range r.Packages {
			if strings.HasPrefix(name, "-") || strings.ContainsAny(name, " /*?\n") {
				t.Errorf("apt would not take %q as a name", name)
			}
		}
		if len(r.From) != 1 {
			t.Errorf("parents: %q", r.From)
		}
	})
}
