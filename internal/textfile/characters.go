package textfile

import "unicode/utf8"

// CutPartialRune splits off the start of a UTF-8 character that is cut short at the end of data.
func CutPartialRune(data []byte) (whole, partial []byte) {
	for start := len(data) - 1; start >= 0 && start > len(data)-utf8.UTFMax; start-- {
		if utf8.RuneStart(data[start]) {
			if !utf8.FullRune(data[start:]) {
				return data[:start], data[start:]
			}
			break
		}
	}
	return data, nil
}
