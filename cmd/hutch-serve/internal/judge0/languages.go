package judge0

import (
	"context"
	"fmt"
	"slices"
)

// multiFile is the number of a program that brings its own scripts to compile and run.
const multiFile = 89

// language is one of hutch's, under the numbers that Judge0 gives its several versions.
type language struct {
	ids               []int
	name, title, file string
	compiled          bool
}

var knownLanguages = []language{
	{[]int{46}, "bash", "Bash (%s)", "script.sh", false},
	{[]int{48, 49, 50, 75, 103, 110}, "c", "C (GCC %s)", "main.c", true},
	{[]int{52, 53, 54, 76, 105}, "cpp", "C++ (GCC %s)", "main.cpp", true},
	{[]int{60, 107}, "go", "Go (%s)", "main.go", true},
	{[]int{62, 91}, "java", "Java (OpenJDK %s)", "Main.java", true},
	{[]int{63, 102}, "javascript", "JavaScript (Node.js %s)", "script.js", false},
	{[]int{71, 113}, "python", "Python (%s)", "script.py", false},
	{[]int{73, 108}, "rust", "Rust (%s)", "main.rs", true},
	{[]int{74, 101}, "typescript", "TypeScript (esbuild %s)", "script.ts", true},
	{[]int{80, 99}, "r", "R (%s)", "script.r", false},
	{ids: []int{multiFile}, title: "Multi-file program"},
}

func languageOf(id int) *language {
	if at := slices.IndexFunc(knownLanguages, func(l language) bool { return slices.Contains(l.ids, id) }); at >= 0 {
		return &knownLanguages[at]
	}
	return nil
}

// titleOf names the version that is installed.
func (h *handler) titleOf(ctx context.Context, l *language) (string, error) {
	if l.name == "" {
		return l.title, nil
	}
	table, err := h.catalog.Table()
	if err != nil {
		return "", err
	}
	row, err := table.Find(l.name)
	if err != nil {
		return "", err
	}
	version, err := h.catalog.Version(ctx, row)
	return fmt.Sprintf(l.title, version), err
}
