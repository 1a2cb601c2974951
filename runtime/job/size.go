package job

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/docker/go-units"
)

// String returns the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	const suffixes = "bkmgt"
	unit := 0
	for ; s != 0 && s%1024 == 0 && unit < len(suffixes)-1; unit++ {
		s /= 1024
	}
	return strconv.FormatInt(int64(s), 10) + suffixes[unit:unit+1]
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a size with a unit, such as 256m, 256MB, 1GiB or 1.5g. All units are powers of 1024.
func (s *Size) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	if strings.HasPrefix(written, "-") {
		return fmt.Errorf("a size cannot be negative, as %.40q is", written)
	}
	if number, err := strconv.ParseFloat(written, 64); err == nil && number > 0 && number < math.MaxInt64 {
		return fmt.Errorf("%.40s needs a unit: write \"%[1]sm\" for megabytes or \"%[1]sb\" for bytes", written)
	}
	bytes, err := units.RAMInBytes(written)
	if err != nil {
		return fmt.Errorf("%.40q is not a size such as \"512m\" or \"2g\"", written)
	}
	// What overflows a float's conversion is negative on some machines and the largest integer on others.
	if bytes < 0 || bytes == math.MaxInt64 {
		return fmt.Errorf("%.40q is too large a size", written)
	}
	*s = Size(bytes)
	return nil
}

// UnmarshalJSON refuses zero, which in a Job would turn into the default.
func (s *Size) UnmarshalJSON(data []byte) error {
	text, given := scalarText(data)
	if !given {
		return nil
	}
	if err := s.UnmarshalText(text); err != nil {
		return err
	}
	if *s == 0 {
		return errZero
	}
	return nil
}

// scalarText returns what a JSON string holds, or any other value as it is written. Null is not given.
func scalarText(data []byte) (text []byte, given bool) {
	if string(data) == "null" {
		return nil, false
	}
	var unquoted string
	if json.Unmarshal(data, &unquoted) == nil {
		return []byte(unquoted), true
	}
	return data, true
}
