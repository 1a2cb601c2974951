// Package auth holds the server's key, and makes tokens from it. Tokens are computed and never stored.
package auth

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hutch/hutch/internal/durable"
	"github.com/hutch/hutch/runtime/job"
)

const (
	variable   = "HUTCH_API_KEY"
	prefix     = "e2b_"
	longestKey = 1024
)

// Key is what the operator gives to clients.
type Key struct {
	text string
	// salt keeps whoever has a token from trying out keys against it.
	salt string
}

// Load takes the key from a file, else from the environment, else from home, where it makes one the first time.
// It removes the key from the environment, which the supervisors of sessions inherit.
func Load(home, file string) (key *Key, err error) {
	key = &Key{text: os.Getenv(variable)}
	source := "$" + variable
	if err := errors.Join(os.Unsetenv(variable), os.Unsetenv("E2B_API_KEY")); err != nil {
		return nil, err
	}
	switch {
	case file != "":
		source = file
		if key.text, err = read(file); err != nil {
			return nil, job.Invalid("bad_usage", "cannot read the key: %v: check --key-file", err)
		}
	case key.text == "":
		source = filepath.Join(home, "serve", "key")
		key.text, err = keep(source, prefix)
	}
	if err == nil {
		key.salt, err = keep(filepath.Join(home, "serve", "salt"), "")
	}
	if err != nil {
		return nil, fmt.Errorf("keep the server's key: %w", err)
	}
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	if key.text = trim(key.text); key.text == "" || len(key.text) > longestKey || strings.ContainsFunc(key.text, unfit) {
		return nil, job.Invalid("bad_usage", "%s must hold one word of up to %d ASCII characters, such as %s and 40 hexadecimal digits", source, longestKey, prefix)
	}
	return key, nil
}

func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")) }

func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, 2*longestKey))
	return string(content), err
}

// keep returns a file's content, which is random if it was missing. Servers that start at once get the same.
func keep(path, prefix string) (string, error) {
	if text, err := read(path); !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	// A sandbox's root must be able to pass through the home.
	dir := filepath.Dir(path)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(dir), 0o711), os.MkdirAll(dir, 0o700)); err != nil {
		return "", err
	}
	random, draft := make([]byte, 20), path+"."+rand.Text()
	_, _ = rand.Read(random) // It never fails.
	defer os.Remove(draft)
	err := durable.Write(draft, 0o600, func(file *os.File) error {
		_, err := fmt.Fprintf(file, "%s%x\n", prefix, random)
		return err
	})
	if err = cmp.Or(err, os.Link(draft, path), durable.Sync(dir)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return read(path)
}

// Text is the key itself.
func (k *Key) Text() string { return k.text }

// HasUsualForm reports whether it is long, and written as E2B's are.
func (k *Key) HasUsualForm() bool {
	digits, prefixed := strings.CutPrefix(k.text, prefix)
	return prefixed && len(digits) >= 32 && strings.Trim(digits, "0123456789abcdef") == ""
}

// Token returns a secret for one purpose and subject, which is the same for as long as the key and the home are.
func (k *Key) Token(purpose, subject string) string {
	mac := hmac.New(sha256.New, []byte(k.salt+"\x00"+k.text))
	mac.Write([]byte(purpose + "\x00" + subject))
	return hex.EncodeToString(mac.Sum(nil))
}

// Equal takes a time that tells nothing of the secret, nor of its length.
func Equal(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
