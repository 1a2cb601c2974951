package policy

import (
	"net/netip"
	"strings"
	"testing"
)

func TestNarrowNeverWidens(t *testing.T) {
	public := func(address netip.Addr) bool { return !address.IsPrivate() }
	for _, c := range []struct{ allowed, wanted, want string }{
		{"", "a.test", ""},
		{"a.test", "A.test.:443", "a.test:443"},
		{"a.test:443 a.test:80", "a.test", "a.test:443 a.test:80"},
		{"a.test:443", "a.test:80", ""},
		{"*.a.test", "a.test", ""},
		{"*.a.test", "*.b.a.test", "*.b.a.test"},
		{"*.a.test", "*", ""},
		{"*:443", "192.0.2.1", "192.0.2.1:443"},
		{"*", "[2001:db8::1]:53", "[2001:db8::1]:53"},
		{"*", "10.0.0.1", ""},
		{"*", "localhost", ""},
		{"*.1", "192.0.2.1", ""},
	} {
		if got := strings.Join(Narrow(strings.Fields(c.allowed), c.wanted, public), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
