package debian

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ulikunitz/xz"
)

const (
	mirrorVariable, defaultMirror = "HUTCH_DEBIAN_MIRROR", "http://deb.debian.org/debian"
	securityVariable              = "HUTCH_DEBIAN_SECURITY_MIRROR"
	keyringVariable               = "HUTCH_DEBIAN_KEYRING"

	// largestRelease is many times the size of an InRelease file.
	largestRelease = 8 << 20
	attempts       = 3
)

// debianKeys holds the public keys that sign the KnownReleases, from Debian's package debian-archive-keyring.
//
//go:embed keys.asc
var debianKeys string

var errNotFound = errors.New("404 Not Found")

// Archive is where Debian's packages come from. Nothing is taken from it that its keys have not signed.
type Archive struct {
	main, security *url.URL
	keys           openpgp.EntityList
	client         *http.Client
	warn           func(string)
}

// OpenArchive reads its settings from the environment, and takes transport over.
func OpenArchive(transport *http.Transport, warn func(string)) (a *Archive, err error) {
	a = &Archive{client: &http.Client{Transport: transport}, warn: warn}
	if a.main, err = mirrorIn(mirrorVariable, defaultMirror); err != nil {
		return nil, err
	}
	if a.security, err = mirrorIn(securityVariable, a.main.String()+"-security"); err != nil {
		return nil, err
	}
	if a.main.Scheme == "file" || a.security.Scheme == "file" {
		transport.RegisterProtocol("file", http.NewFileTransport(http.Dir("/")))
	}
	keys := []byte(debianKeys)
	if file := os.Getenv(keyringVariable); file != "" {
		keys, err = os.ReadFile(file)
	}
	if begin := bytes.Index(keys, []byte("-----BEGIN PGP")); begin >= 0 {
		a.keys, err = openpgp.ReadArmoredKeyRing(bytes.NewReader(keys[begin:]))
	} else if err == nil {
		a.keys, err = openpgp.ReadKeyRing(bytes.NewReader(keys))
	}
	if err != nil {
		return nil, fmt.Errorf("$%s must name a file of OpenPGP public keys: %w", keyringVariable, err)
	}
	return a, nil
}

func mirrorIn(variable, otherwise string) (*url.URL, error) {
	mirror, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(os.Getenv(variable)), otherwise), "/"))
	if err != nil || mirror.Scheme != "http" && mirror.Scheme != "https" && mirror.Scheme != "file" {
		return nil, fmt.Errorf("$%s is no address of a mirror: give one that starts with http:, https: or file:, such as %s", variable, defaultMirror)
	}
	return mirror, nil
}

// list returns the text of a suite's list of packages. Debian calls amd64 and arm64 as Go does.
func (a *Archive) list(ctx context.Context, mirror *url.URL, suite string) ([]byte, error) {
	dists := mirror.JoinPath("dists", suite)
	release, err := a.release(ctx, dists.JoinPath("InRelease"), suite)
	if err != nil {
		return nil, err
	}
	name := "main/binary-" + runtime.GOARCH + "/Packages.xz"
	for line := range strings.Lines(field(release, "SHA256")) {
		words := strings.Fields(line)
		if len(words) != 3 || words[2] != name {
			continue
		}
		wanted := file{url: dists.JoinPath(name), sha256: words[0]}
		if wanted.size, _ = strconv.ParseInt(words[1], 10, 64); field(release, "Acquire-By-Hash") == "yes" {
			wanted.url = wanted.url.JoinPath("../by-hash/SHA256", wanted.sha256) // This one holds while the mirror is being updated.
		}
		var packed bytes.Buffer
		if err := a.fetch(ctx, wanted, func() io.Writer { packed.Reset(); return &packed }); err != nil {
			return nil, err
		}
		text, err := xz.NewReader(&packed)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(text)
	}
	return nil, fmt.Errorf("%s has no %s: set $%s to a mirror that has", dists.Redacted(), name, mirrorVariable)
}

// release returns only the part of an InRelease file that is signed.
func (a *Archive) release(ctx context.Context, address *url.URL, suite string) (string, error) {
	var content []byte
	err := a.get(ctx, address, func(body io.Reader) (err error) {
		content, err = io.ReadAll(io.LimitReader(body, largestRelease))
		return err
	})
	if err != nil {
		return "", err
	}
	signed, _ := clearsign.Decode(content)
	if signed == nil {
		err = errors.New("it has no signature")
	} else {
		_, err = signed.VerifySignature(a.keys, nil)
	}
	if err != nil {
		return "", fmt.Errorf("%s is not signed by a trusted key (%w): check the clock and $%s; for a mirror that signs anew, name its key in $%s",
			address.Redacted(), err, mirrorVariable, keyringVariable)
	}
	release := string(signed.Plaintext)
	if found := field(release, "Codename"); found != suite {
		return "", fmt.Errorf("%s is that of %.40q: set $%s to another mirror", address.Redacted(), found, mirrorVariable)
	}
	if until, err := time.Parse(time.RFC1123, field(release, "Valid-Until")); err == nil && time.Now().After(until) {
		a.warn(fmt.Sprintf("the mirror's list of %s expired on %s, so the image may lack later fixes", suite, until.Format(time.DateOnly)))
	}
	return release, nil
}

// A file is one that a signed list describes.
type file struct {
	url    *url.URL
	size   int64
	sha256 string
}

// fetch calls open for each attempt. After an error, what was written must not be used.
func (a *Archive) fetch(ctx context.Context, wanted file, open func() io.Writer) error {
	return a.get(ctx, wanted.url, func(body io.Reader) error {
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(open(), hash), io.LimitReader(body, wanted.size)); err != nil {
			return err
		}
		if fmt.Sprintf("%x", hash.Sum(nil)) != wanted.sha256 {
			return errors.New("it is not the file that was signed")
		}
		return nil
	})
}

func (a *Archive) get(ctx context.Context, address *url.URL, use func(io.Reader) error) (err error) {
	for attempt := 1; ; attempt++ {
		err = a.getOnce(ctx, address, use)
		if _, onHost := errors.AsType[*os.PathError](err); err == nil || onHost || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if attempt == attempts || errors.Is(err, errNotFound) {
			return fmt.Errorf("fetch %s: %w: check the network and $http_proxy, or set $%s to another mirror", address.Redacted(), err, mirrorVariable)
		}
		time.Sleep(time.Duration(attempt) * 300 * time.Millisecond)
	}
}

func (a *Archive) getOnce(ctx context.Context, address *url.URL, use func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // The caller names the address.
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return use(response.Body)
	case http.StatusNotFound:
		return errNotFound
	}
	return fmt.Errorf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
}
