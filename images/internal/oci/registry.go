package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// patience is how long a registry may stay silent.
const patience = time.Minute

type registry struct {
	ctx        context.Context
	puller     *remote.Puller
	repository name.Repository
}

// OpenRegistry finds an image in a registry, with the credentials that Docker or Podman have stored for it.
func OpenRegistry(ctx context.Context, reference string, plainHTTP bool) (*Image, error) {
	var options []name.Option
	if plainHTTP {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(reference, options...)
	if err != nil {
		return nil, errors.New("it is no reference: write [REGISTRY/]REPOSITORY[:TAG][@DIGEST], with the repository in lower case")
	}
	logins := authn.NewMultiKeychain(containerLogins{}, authn.DefaultKeychain)
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(logins), remote.WithTransport(NewTransport()), remote.WithUserAgent("hutch"))
	if err != nil {
		return nil, err
	}
	r := registry{ctx, puller, ref.Context()}
	top, err := puller.Get(ctx, ref)
	if err != nil {
		return nil, r.explain(err)
	}
	var found document
	if err := decodeJSON("manifest", bytes.NewReader(top.Manifest), "", &found); err != nil { // Get has checked a digest in ref.
		return nil, err
	}
	image, err := (&resolver{source: r}).image(found)
	if err == nil {
		image.Digest = top.Digest.String()
	}
	return image, err
}

func (r registry) manifest(digest v1.Hash) (io.ReadCloser, error) {
	found, err := r.puller.Get(r.ctx, r.repository.Digest(digest.String()))
	if err != nil {
		return nil, r.explain(err)
	}
	return io.NopCloser(bytes.NewReader(found.Manifest)), nil
}

// blob asks only the registry, whatever other addresses a manifest gives for a layer.
func (r registry) blob(digest v1.Hash) (io.ReadCloser, error) {
	blob, err := r.puller.Layer(r.ctx, r.repository.Digest(digest.String()))
	if err != nil {
		return nil, r.explain(err)
	}
	stream, err := blob.Compressed()
	return stream, r.explain(err)
}

func (r registry) explain(err error) error {
	where := r.repository.RegistryStr()
	refusal, answered := errors.AsType[*transport.Error](err)
	_, unreachable := errors.AsType[net.Error](err)
	switch {
	case answered && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return fmt.Errorf(`%s refused access: check the name, and log in with "docker login %[1]s" or "skopeo login %[1]s"`, where)
	case answered && refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s does not have it: check the name and the tag", where)
	case answered && refusal.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("%s limits how often you pull: log in, or try later", where)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s has no TLS: give --plain-http if you trust the network", where)
	case unreachable:
		return fmt.Errorf(`cannot reach %s (%.300w): check the network, or bring the image in a file to "hutch image import"`, where, err)
	}
	return err
}

// NewTransport follows the proxy variables, and gives up on a server that stays silent.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: patience / 2}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn}, nil
		},
		IdleConnTimeout: patience / 2,
	}
}

// impatientConn fails a read that gets nothing for too long, however long the whole download takes.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(buffer []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}
