package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestUnixReader(t *testing.T) {
	long := strings.Repeat("x", sample-1)
	for saved, want := range map[string]string{
		"": "", "a\nb": "a\nb", "a\r\n\r\nb\r\n": "a\n\nb\n", "\ufeffa\r\n": "a\n", "\xff\xfea\x00\r\x00\n\x00": "a\n",
		"a\rb\r": "a\nb\n", "a\rb\n": "a\rb\n", "\x00\r\n": "\x00\r\n", "\xf0\xff\n": "\xf0\xff\n", long + "\r\nb\r\n": long + "\nb\n",
	} {
		for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader} {
			if got, err := io.ReadAll(cut(NewUnixReader(strings.NewReader(saved)))); err != nil || string(got) != want {
				t.Errorf("%.40q gave %.40q, %v", saved, got, err)
			}
		}
	}
}
