package main

import (
	"fmt"
	"path/filepath"

	"github.com/hutch/hutch/runtime/job"
)

// describeFigures says where each of a cell's pictures is, since the plain form prints none. Out is the folder of --out.
func describeFigures(displays []job.Display, out string) (notes []string) {
	unkept := false
	for _, display := range displays {
		switch figure := display.Figure; {
		case figure == nil:
			unkept = unkept || display.PNG+display.JPEG+display.SVG+display.PDF != ""
		case figure.Skipped != "":
			notes = append(notes, figure.Name+": "+figure.Skipped)
		case out != "":
			notes = append(notes, "wrote the figure "+filepath.Join(out, figure.Name))
		case figure.Workspace == "default":
			notes = append(notes, fmt.Sprintf("to get the figure, run: hutch workspace cat '%s' > %s", figure.WorkspaceRef, figure.Name))
		default:
			notes = append(notes, fmt.Sprintf("to get the figure, run: hutch workspace cat --workspace %s '%s' > %s", figure.Workspace, figure.WorkspaceRef, figure.Name))
		}
	}
	if extra := len(notes) - shortList; extra > 0 {
		notes = append(notes[:shortList], fmt.Sprintf("and %d more figures (see --json)", extra))
	}
	if unkept {
		notes = append(notes, "the cell showed a figure, which was not stored: --out DIR writes it, and --json returns it in \"results\"")
	}
	return notes
}
