package job

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	// MostSecrets is how many one sandbox may have.
	MostSecrets   = 64
	longestSecret = 16 << 10
)

// Secret is a value that never enters the sandbox. The variable Name holds a placeholder there, which hutch replaces
// in the headers of requests to Hosts.
type Secret struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Hosts are written as in AllowHosts, and are thereby allowed.
	Hosts []string `json:"hosts"`
	// Header, if set, is given the value in every request to Hosts. There is then no variable.
	Header string `json:"header,omitempty"`
}

// SecretUse counts the requests in which a secret went to a host.
type SecretUse struct {
	Name  string `json:"name"`
	Host  string `json:"host"`
	Count int    `json:"count"`
}

// validateSecrets quotes nothing that could be a value, also one that was written in the wrong field.
func (j Job) validateSecrets() error {
	if len(j.Secrets) > MostSecrets {
		return badField("secrets", "there are %d, and a sandbox takes at most %d", len(j.Secrets), MostSecrets)
	}
	for i, s := range j.Secrets {
		field, value := fmt.Sprintf("secrets[%d]", i), strings.TrimSpace(s.Value)
		_, inEnv := j.Env[s.Name]
		switch {
		case !isWord(s.Name, "_") || unicode.IsDigit(rune(s.Name[0])):
			return badField(field+".name", "it must be a variable's name, such as API_KEY")
		case value == "":
			return badField(field+".value", "the secret %s is empty: give it a value", s.Name)
		case len(value) > longestSecret || strings.ContainsFunc(value, unicode.IsControl):
			return badField(field+".value", "the secret %s cannot go into a header: it must be one line of at most 16 KiB", s.Name)
		case len(s.Hosts) == 0:
			return badField(field+".hosts", "name the hosts that may get the secret %s", s.Name)
		case s.Header != "" && (!isWord(s.Header, "-_.") || slices.Contains(framingHeaders(), strings.ToLower(s.Header))):
			return badField(field+".header", "it must name a header that does not frame the request, such as Authorization")
		case inEnv || slices.ContainsFunc(j.Secrets[:i], func(other Secret) bool { return other.Name == s.Name }):
			return Invalid("conflict", "%s is given twice among secrets and env: keep one secret of that name, with all its hosts", s.Name)
		}
	}
	return nil
}

func framingHeaders() []string {
	return []string{"host", "connection", "content-length", "transfer-encoding", "trailer", "upgrade", "accept-encoding"}
}

// isWord reports whether text has only ASCII letters, digits and the marks.
func isWord(text, marks string) bool {
	return text != "" && len(text) <= longestName && !strings.ContainsFunc(text, func(c rune) bool {
		return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(marks, c)
	})
}
