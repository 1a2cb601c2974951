package job

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const noLimit = "none"

// String returns the duration as [time.Duration] writes it but without trailing zero units, or "none".
func (d Duration) String() string {
	if d == Forever {
		return noLimit
	}
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a number of seconds, a duration such as 1m30s or 7d, or none.
func (d *Duration) UnmarshalText(text []byte) error {
	written := strings.ToLower(strings.TrimSpace(string(text)))
	if written == noLimit {
		*d = Forever
		return nil
	}
	if strings.HasPrefix(written, "-") {
		return fmt.Errorf("a duration cannot be negative, as %.40q is", written)
	}
	if parsed, err := time.ParseDuration(written); err == nil {
		*d = Duration(parsed)
		return nil
	}
	unit := time.Second
	digits, inDays := strings.CutSuffix(written, "d")
	if inDays {
		unit = 24 * time.Hour
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(number) {
		return fmt.Errorf("%.40q is not a number of seconds, a duration such as \"1m30s\", or %q", written, noLimit)
	}
	nanoseconds := math.Round(number * float64(unit))
	if nanoseconds >= math.MaxInt64 {
		return fmt.Errorf("%.40q is too long a duration: write %q for no limit", written, noLimit)
	}
	*d = Duration(nanoseconds)
	return nil
}

// UnmarshalJSON refuses zero, which in a Job would turn into the default.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text, given := scalarText(data)
	if !given {
		return nil
	}
	if err := d.UnmarshalText(text); err != nil {
		return err
	}
	if *d == 0 {
		return fmt.Errorf("%w, or write %q for no limit", errZero, noLimit)
	}
	return nil
}
