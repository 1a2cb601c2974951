package cli

import (
	"os"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// ParseSecret reads NAME@HOST[,HOST...], and takes the value from the variable NAME. Its errors quote nothing that may
// be a value written in the name's place.
func ParseSecret(written string) (job.Secret, error) {
	name, hosts, _ := strings.Cut(written, "@")
	secret := job.Secret{Name: name, Value: "unread", Hosts: strings.FieldsFunc(hosts, func(c rune) bool { return c == ',' || c == ' ' })}
	if (job.Job{Secrets: []job.Secret{secret}}).Validate() != nil {
		return job.Secret{}, UsageError("a secret is written NAME@HOST[,HOST...], such as API_KEY@api.example.com: export the value as the variable NAME")
	}
	if secret.Value = os.Getenv(name); strings.TrimSpace(secret.Value) != "" {
		return secret, nil
	} else if name != strings.ToUpper(name) {
		return job.Secret{}, UsageError("the host has no variable of the secret's name, or it is empty: export the value, and write the name without a $")
	}
	return job.Secret{}, UsageError("the secret %s: the host has no such variable, or it is empty: export it first, and pass it through any sudo with --preserve-env=%[1]s", name)
}
