package envd

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/auth"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
)

// Signer returns the sandbox whose token has signed a URL of /files for this method, path and user. The URL does not
// name it, so each is tried.
func Signer(r *http.Request, registry *sandboxes.Registry) (signer string, err error) {
	query := r.URL.Query()
	operation := map[string]string{http.MethodGet: "read", http.MethodHead: "read", http.MethodPost: "write"}[r.Method]
	expiration := query.Get("signature_expiration")
	// A "+" that was not escaped comes as a space.
	given := strings.ReplaceAll(query.Get("signature"), " ", "+")
	for _, id := range registry.IDs() {
		parts := []string{query.Get("path"), operation, query.Get("username"), registry.AccessToken(id)}
		if expiration != "" {
			parts = append(parts, expiration)
		}
		sum := sha256.Sum256([]byte(strings.Join(parts, ":")))
		if auth.Equal(given, "v1_"+base64.RawStdEncoding.EncodeToString(sum[:])) {
			signer = id
		}
	}
	end, err := strconv.ParseInt(expiration, 10, 64)
	switch {
	// The parts are joined with colons, so one in the user's name could pass for the end of another path.
	case signer == "" || operation == "" || expiration != "" && err != nil || strings.Contains(query.Get("username"), ":"):
		return "", fault.New(http.StatusUnauthorized, "invalid signature")
	case expiration != "" && end < time.Now().Unix():
		return "", fault.New(http.StatusUnauthorized, "signature is already expired")
	}
	return signer, nil
}
