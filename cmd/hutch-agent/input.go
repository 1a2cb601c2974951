package main

import (
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/internal/textfile"
)

// largestText is far beyond any model's context. It stops a read of something like /dev/zero.
const largestText = 16 << 20

// readPrompt returns the argument, or stdin if that is "-".
func readPrompt(argument string) (prompt string, err error) {
	if prompt = argument; argument == "-" {
		if prompt, err = readText("-"); err != nil {
			return "", err
		}
	}
	if strings.TrimSpace(prompt) == "" {
		return "", cli.UsageError("the prompt is empty: say what the model should do")
	}
	return prompt, nil
}

// readText reads a file as an editor saved it, or stdin if path is "-".
func readText(path string) (string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", cli.UsageError("%v: check the path", err)
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), largestText+1))
	switch {
	case err != nil:
		return "", cli.UsageError("%v: check the path", err)
	case len(text) > largestText:
		return "", cli.UsageError("%s has more than %d MiB, which no model takes: put it in the sandbox with --copy", file.Name(), largestText>>20)
	}
	return string(text), nil
}

// parseURL reads the address of a server, which flag sets.
func parseURL(written, flag string) (*url.URL, error) {
	base, err := url.Parse(written)
	switch {
	case err != nil, base.Hostname() == "", base.Scheme != "http" && base.Scheme != "https":
		return nil, cli.UsageError("a server's URL must start with http:// or https:// and a host: check %s", flag)
	case base.User != nil:
		return nil, cli.UsageError("a server's URL must hold no user or password, which would be stored and shown: check %s", flag)
	}
	return base, nil
}

// shortestKey tells a key from the words, such as "none", that local servers take for one.
const shortestKey = 8

// secret is an API key.
type secret string

// takeSecret removes the key from the environment, which a session's supervisor would inherit and keep.
func takeSecret(variable string) secret {
	key := strings.TrimSpace(os.Getenv(variable))
	_ = os.Unsetenv(variable) // It fails only for a malformed name.
	return secret(key)
}

// hide takes the key out of text that a server or a sandbox may have echoed it in.
func (s secret) hide(text string) string {
	if len(s) < shortestKey {
		return text
	}
	return strings.ReplaceAll(text, string(s), "[key]")
}
