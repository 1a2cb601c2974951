package terminal

import (
	"strings"
	"testing"
)

func TestOnlyWhatDrawsPasses(t *testing.T) {
	const same = "="
	for printed, want := range map[string]string{
		"plain é 销量 \xe9\t\r\n\a":                       same,
		"\x1b[1;38:5:9mred\x1b[0m\x1b[2K\x1b[3A\x1b(B":  same,
		"\x1b[?25l\x1b[?1049h\x1b[2 q":                  same,
		"\x1b]0;tïtle\a\x1b]8;;http://a\x1b\\link":      same,
		"a\x1b]52;c;ZXZpbA==\ab":                        "ab",
		"a\x1b]52;c;?\x1b\\b":                           "ab",
		"a\x1b]052;c;eA==\ab\x1b]11;?\a":                "ab",
		"a\x1b[6n\x1b[c\x1b[>q\x1b[21t\x1b[?u\x1bZ\x05": "a",
		"a\x1b[?25;1004h\x1b[?1$p\x1b[?1;1S":            "a",
		"a\x1bP$qm\x1b\\b\x1b_Gi=1;\x1b\\c":             "abc",
		"\x1bPtmux;\x1b\x1b]52;c;eA==\a\x1b\\a":         "a",
		"\u009b6n\x9b6n\u009d52":                        "6n6n52",
		"\x1b\x1b[6n[6n":                                "[6n",
		"\x1b[6\x00n\x1b\x05]52;c;eA==\a":               "",
		"\x1b]0;a\x1b]52;c;eA==\a":                      "\x1b]0;a\x1b\\",
		"\x1b]52;never ends\nnext":                      "\nnext",
		"\x1b]0;" + strings.Repeat("t", 9000) + "\az":   "z",
	} {
		if want == same {
			want = printed
		}
		for _, pieceSize := range []int{1, 2, len(printed)} {
			var got strings.Builder
			f := &filter{to: &got}
			for rest := printed; rest != ""; rest = rest[min(pieceSize, len(rest)):] {
				_, _ = f.Write([]byte(rest[:min(pieceSize, len(rest))]))
			}
			if got.String() != want {
				t.Errorf("%.60q in pieces of %d became %.60q, want %.60q", printed, pieceSize, got.String(), want)
			}
		}
	}
}
