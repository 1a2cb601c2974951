package auth

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

// Headers are those that may carry the key.
var Headers = []string{"X-Api-Key", "X-Auth-Token", "Authorization"}

// IsIn reports whether a header's value is the key, bare or as a bearer's.
func (k *Key) IsIn(value string) bool {
	if scheme, rest, found := strings.Cut(value, " "); found && strings.EqualFold(scheme, "bearer") {
		value = strings.TrimSpace(rest)
	}
	return Equal(value, k.text)
}

// Opens reports whether a request has the key in a header.
func (k *Key) Opens(r *http.Request) (found bool) {
	for _, name := range Headers {
		found = k.IsIn(r.Header.Get(name)) || found
	}
	return found
}

// Require passes on the requests that have the key in a header, or as /key/KEY before their path, which it then removes.
func (k *Key) Require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		opens := k.Opens(r)
		if rest, inPath := strings.CutPrefix(r.URL.EscapedPath(), "/key/"); inPath {
			given, path, _ := strings.Cut(rest, "/")
			given, _ = url.PathUnescape(given)
			path, _ = url.PathUnescape(path)
			r = r.Clone(r.Context())
			opens, r.URL.Path, r.URL.RawPath = Equal(given, k.text), "/"+path, ""
		}
		if !opens {
			Refuse(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Refuse answers a request that lacks the key.
func Refuse(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	httpserver.Error(w, http.StatusUnauthorized, `the key is missing or wrong: send the one that "hutch serve" printed`)
}
