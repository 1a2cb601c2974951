package httpserver

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// RefuseBrowsers keeps web pages out, even one that has learnt the key. A page of another site shows in the headers
// that browsers add, and one whose name was made to lead to loopback shows in Host.
func (s *Server) RefuseBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch site := r.Header.Get("Sec-Fetch-Site"); {
		case r.Header["Origin"] != nil, site != "" && site != "none":
			Error(w, http.StatusForbidden, "a web page cannot use this server: call it from a server of your own")
		case s.Address().Addr().IsLoopback() && !s.goesBy(HostName(r.Host)):
			Error(w, http.StatusForbidden, "the server does not go by that name: use its address, or start it with --domain")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) goesBy(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || name == HostName(s.Domain())
}

// HostName returns the name in HOST[:PORT], in its one spelling.
func HostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}
