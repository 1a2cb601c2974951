package secret

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// mostPlaceholders keeps a small request from growing into a large one.
const mostPlaceholders = 16

// An Exchange is one request, and its reply, with a host that may have some secrets.
type Exchange struct {
	secrets []*Secret
	// Used are the secrets that the request carries.
	Used []*Secret
	// credentials are the Basic ones that were sent, each with those that the sandbox gave.
	credentials []form
	replaced    int
}

// Inject puts the secrets' values into a request's headers. After an error, the request must not be sent.
func Inject(header http.Header, secrets []*Secret) (*Exchange, error) {
	e := &Exchange{secrets: secrets}
	for _, values := range header {
		for i, value := range values {
			values[i] = e.fillHeader(value)
		}
	}
	for _, s := range secrets {
		if s.Header != "" {
			header.Set(s.Header, s.Value)
			e.use(s)
		}
	}
	if e.replaced > mostPlaceholders {
		return nil, fmt.Errorf("its headers have more than %d placeholders of secrets", mostPlaceholders)
	}
	for _, s := range e.Used {
		if s.Value == "" {
			return nil, s.lost()
		}
	}
	return e, nil
}

func (s *Secret) lost() error {
	command := fmt.Sprintf("hutch session secret %s %s@%s", s.set.SessionID, s.Name, strings.Join(s.Hosts, ","))
	if s.Header != "" {
		command += " --header " + s.Header
	}
	return fmt.Errorf("the secret %s was lost when the session's supervisor restarted: set it again with \"%s\"", s.Name, command)
}

func (e *Exchange) fillHeader(value string) string {
	scheme, given, _ := strings.Cut(value, " ")
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(given))
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return e.fill(value)
	}
	filled := e.fill(string(decoded))
	if filled == string(decoded) {
		return value
	}
	sent := scheme + " " + base64.StdEncoding.EncodeToString([]byte(filled))
	e.credentials = append(e.credentials, form{text: []byte(sent), substitute: []byte(value), whole: true})
	return sent
}

func (e *Exchange) fill(text string) string {
	for _, s := range e.secrets {
		count := strings.Count(text, s.Placeholder)
		if count == 0 || s.Header != "" {
			continue
		}
		if e.replaced += count; e.replaced <= mostPlaceholders {
			text = strings.ReplaceAll(text, s.Placeholder, s.Value)
			e.use(s)
		}
	}
	return text
}

func (e *Exchange) use(s *Secret) {
	if !slices.Contains(e.Used, s) {
		e.Used = append(e.Used, s)
	}
}
