package egress

import (
	"errors"
	"strings"
	"testing"

	"github.com/hutch/hutch/runtime/job"
)

func TestWhatAnEntryAllows(t *testing.T) {
	for entry, want := range map[string]struct{ yes, no string }{
		"a.test":            {"a.test:1 A.Test:443 a.test.:80", "b.a.test:80 aa.test:80 a.test.b.test:80"},
		" A.TEST.:8080\r":   {"a.test:8080", "a.test:80"},
		"*.a.test":          {"b.a.test:1 c.b.a.test:443", "a.test:443 ba.test:443 b.a.test.c.test:443"},
		"*.a.test:443":      {"b.a.test:443", "b.a.test:80"},
		"*":                 {"a.test:1 192.0.2.1:80", ""},
		"*:443":             {"a.test:443", "a.test:80"},
		"192.0.2.1:80":      {"192.0.2.1:80 [::ffff:192.0.2.1]:80", "192.0.2.10:80 192.0.2.1:81"},
		"2001:DB8:0::1":     {"[2001:db8::1]:5", "[2001:db8::2]:5"},
		"[2001:db8::1]:443": {"[2001:db8::1]:443", "[2001:db8::1]:80"},
	} {
		list, err := parseAllowList([]string{entry})
		if err != nil {
			t.Fatal(err)
		}
		for allowed, addresses := range map[bool]string{true: want.yes, false: want.no} {
			for address := range strings.FieldsSeq(addresses) {
				if e, err := parseEndpoint(address, 0); err != nil || list.allows(e) != allowed {
					t.Errorf("%q allows %s: %v (%v), want %v", entry, address, !allowed, err, allowed)
				}
			}
		}
	}
}

func TestBadEntriesAreRefusedWithTheRemedy(t *testing.T) {
	for entry, want := range map[string]string{
		"https://a.test": "no scheme", "10.0.0.0/8": "mask", "a.test:0": "1 to 65535", "a.test:65536": "1 to 65535",
		"a.test:http": "1 to 65535", "": "HOST:PORT", "a.test,b.test": "one to an entry", "a.*.test": "*.DOMAIN",
		"*a.test": "*.DOMAIN", "a..test": "HOST", "bücher.test": "xn--", "a.test\n127.0.0.1 b": "HOST",
		"fe80::1%eth0": "HOST", "*.0.1": "each address", "*.2001:db8::1": "each address", "0.0.0.0": "public address",
		strings.Repeat("a", 254): "HOST",
	} {
		_, err := New([]string{entry}, Settings{})
		if known := new(job.Error); !errors.As(err, &known) || known.Status != job.InvalidJob || !strings.Contains(known.Message, want) {
			t.Errorf("New(%q) = %v, want an invalid job that mentions %q", entry, err, want)
		}
	}
}

func FuzzParseEndpoint(f *testing.F) {
	for _, seed := range []string{"a.test:80", "[::ffff:1.2.3.4]:1", "A.b.", "[a]", "::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		first, err := parseEndpoint(address, httpPort)
		if err != nil {
			return
		}
		if again, err := parseEndpoint(first.String(), 0); err != nil || again != first {
			t.Errorf("%q gave %v, which reads back as %v (%v)", address, first, again, err)
		}
		if strings.ContainsFunc(first.host, func(c rune) bool { return c <= ' ' || c > '~' || c == '*' }) {
			t.Errorf("%q gave the host %q", address, first.host)
		}
	})
}
