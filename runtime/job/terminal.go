package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
)

// Terminal is the size of a pseudo-terminal. The zero value is none. In JSON, true stands for 24 rows of 80 columns.
type Terminal struct {
	Rows int `json:"rows"`
	Cols int `json:"cols"`
}

// DefaultTerminal returns the size that true stands for.
func DefaultTerminal() Terminal { return Terminal{Rows: 24, Cols: 80} }

// IsZero reports whether there is no terminal.
func (t Terminal) IsZero() bool { return t == Terminal{} }

// UnmarshalJSON takes true, false or an object.
func (t *Terminal) UnmarshalJSON(data []byte) error {
	var wanted bool
	if *t = DefaultTerminal(); json.Unmarshal(data, &wanted) == nil {
		if !wanted {
			*t = Terminal{}
		}
		return nil
	}
	type plain Terminal
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.DisallowUnknownFields(); decoder.Decode((*plain)(t)) != nil || t.IsZero() {
		return errors.New(`it must be true, or a size such as {"rows": 24, "cols": 80}`)
	}
	return nil
}

func (t Terminal) validate() error {
	if !t.IsZero() && (min(t.Rows, t.Cols) < 1 || max(t.Rows, t.Cols) > math.MaxUint16) {
		return badField("tty", "rows and cols must each be from 1 to %d", math.MaxUint16)
	}
	return nil
}
