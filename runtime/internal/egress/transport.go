package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A transport sends a sandbox's HTTP requests, each over a connection to the very host that its URL names.
type transport struct {
	relay *Relay
	// direct also serves TLS through an upstream proxy. forwarding gives that proxy plain requests, since it may open no tunnel for them.
	direct, forwarding *http.Transport
}

// An opener is [Relay.open], or stands in for it.
type opener func(context.Context, endpoint) (net.Conn, error)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (r *Relay) newTransport(open opener) *transport {
	t := &transport{relay: r, direct: &http.Transport{
		DisableCompression:     true,
		MaxConnsPerHost:        cap(r.slots),
		MaxIdleConns:           idleUpstreams,
		MaxIdleConnsPerHost:    idleUpstreams,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: largestHeader,
	}}
	t.direct.DialContext, t.direct.DialTLSContext = r.dialHostAt("http", open), r.dialHostAt("https", open)
	if proxy := r.settings.upstream; proxy != nil {
		t.forwarding = t.direct.Clone()
		t.forwarding.Proxy = func(request *http.Request) (*url.URL, error) { return proxy.choose(request.URL) }
		t.forwarding.DialContext, t.forwarding.DialTLSContext = r.dialProxyAt("http"), r.dialProxyAt("https")
	}
	return t
}

func (r *Relay) dialHostAt(scheme string, open opener) dialFunc {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		to, err := parseEndpoint(address, anyPort)
		if err != nil {
			return nil, err
		}
		conn, err := r.counted(ctx, func(ctx context.Context) (net.Conn, error) {
			conn, err := open(ctx, to)
			if err != nil || scheme == "http" {
				return conn, err
			}
			return r.handshake(ctx, readingAhead(conn), to.host)
		})
		if doubt, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return nil, r.settings.warn("hutch does not trust the certificate of %s (%.200q): if a company's authority signed it, give that with --ca-file", to, doubt.Err)
		}
		return conn, err
	}
}

func (r *Relay) dialProxyAt(scheme string) dialFunc {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		return r.counted(ctx, func(ctx context.Context) (net.Conn, error) {
			return r.dialProxy(ctx, &url.URL{Scheme: scheme, Host: address})
		})
	}
}

// handshake verifies the server as any client would. If that fails, it closes conn.
func (r *Relay) handshake(ctx context.Context, conn net.Conn, host string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, headerTimeout)
	defer cancel()
	secure := tls.Client(conn, &tls.Config{ServerName: host, RootCAs: r.roots(), NextProtos: []string{"http/1.1"}})
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}

// RoundTrip takes a URL whose host is an endpoint's String.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	r := t.relay
	to, err := parseEndpoint(request.URL.Host, anyPort)
	if err != nil {
		return nil, err
	} else if request.URL.Scheme != "http" || r.proxyFor("http", to) == nil {
		return t.direct.RoundTrip(request)
	} else if strings.EqualFold(request.Method, http.MethodTrace) {
		return nil, fmt.Errorf("%w: a reply to TRACE could show the upstream proxy's credentials", errRefused)
	} else if err := r.checkForProxy(request.Context(), to); err != nil {
		return nil, err
	}
	reply, err := t.forwarding.RoundTrip(request)
	switch {
	case err != nil || reply.StatusCode < http.StatusBadRequest:
		return reply, err
	case reply.StatusCode == http.StatusProxyAuthRequired:
		return nil, errors.Join(r.refusedByProxy(reply.StatusCode, to), reply.Body.Close())
	}
	return withoutCredentials(reply, r.proxyFor("http", to))
}

func (t *transport) close() {
	if t.direct.CloseIdleConnections(); t.forwarding != nil {
		t.forwarding.CloseIdleConnections()
	}
}

// openFirstWith gives first, which leads to the one host that will be asked for, in place of a new connection. It does
// so once, and only before the server may have given up on it.
func (r *Relay) openFirstWith(first net.Conn, made time.Time) opener {
	const fresh = 3 * time.Second
	var once sync.Once
	return func(ctx context.Context, to endpoint) (conn net.Conn, err error) {
		if once.Do(func() { conn = first }); conn != nil && time.Since(made) < fresh {
			return conn, nil
		} else if conn != nil {
			_ = conn.Close()
		}
		return r.open(ctx, to)
	}
}
