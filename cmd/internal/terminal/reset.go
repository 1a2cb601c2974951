package terminal

import (
	"io"
	"maps"
	"slices"
	"strings"
)

// Reset undoes the modes that a job left switched through a [Guard], as an editor that is killed does.
func Reset(guard io.Writer) {
	f, isTerminal := guard.(*filter)
	if !isTerminal {
		return
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	_, _ = io.WriteString(f.to, strings.Join(slices.Sorted(maps.Keys(f.undo)), "")) // The terminal may have hung up.
	f.undo = nil
}

// noteMode takes a sequence that draws.
func (f *filter) noteMode(sequence string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	set := func(undo string, needed bool) {
		if f.undo == nil {
			f.undo = map[string]bool{}
		}
		if f.undo[undo] = true; !needed {
			delete(f.undo, undo)
		}
	}
	body, final := sequence[1:len(sequence)-1], sequence[len(sequence)-1]
	switch modes, isPrivate := strings.CutPrefix(body, "[?"); {
	case isPrivate:
		for mode := range strings.SplitSeq(modes, ";") {
			usual := byte('l')
			if mode == "7" || mode == "25" { // Lines wrap, and the cursor shows.
				usual = 'h'
			}
			set("\x1b[?"+mode+string(usual), final != usual && mode != "1048") // That one only saves the cursor.
		}
	case final == '=' || final == '>':
		set("\x1b>", final == '=')
	case final == 'm':
		set("\x1b[m", strings.Trim(body, "[0") != "")
	case body == "(":
		set("\x1b(B", final != 'B')
	case final == 'r':
		set("\x1b7\x1b[r\x1b8", body != "[")
	}
}
