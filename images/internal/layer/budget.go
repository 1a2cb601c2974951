package layer

import "errors"

// The errors of a Budget that is spent.
var (
	ErrTooLarge       = errors.New("too many bytes")
	ErrTooManyEntries = errors.New("too many entries")
)

// Usage is the size of unpacked files.
type Usage struct {
	Bytes   int64 `json:"bytes"`
	Entries int64 `json:"entries"`
}

// Budget is what the layers of an image may still take.
type Budget Usage

// Spend takes from the budget, or fails if that leaves too little.
func (b *Budget) Spend(cost Usage) error {
	switch {
	case cost.Bytes > b.Bytes:
		return ErrTooLarge
	case cost.Entries > b.Entries:
		return ErrTooManyEntries
	}
	b.Bytes -= cost.Bytes
	b.Entries -= cost.Entries
	return nil
}
