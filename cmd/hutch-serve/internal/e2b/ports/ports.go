// Package ports passes HTTP requests, WebSockets too, to the ports of a sandbox's loopback.
package ports

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/auth"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/quota"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/internal/joberror"
)

// The headers in which the SDKs name a sandbox and a port, and send its tokens.
const (
	IDHeader      = "E2b-Sandbox-Id"
	PortHeader    = "E2b-Sandbox-Port"
	AccessHeader  = "X-Access-Token"
	TrafficHeader = "E2b-Traffic-Access-Token"
)

// quiet takes what a sandbox's server does wrong, with which it could fill the log.
var quiet = log.New(io.Discard, "", 0)

// Proxy is safe for concurrent use.
type Proxy struct {
	registry  *sandboxes.Registry
	key       *auth.Key
	transport *http.Transport
	requests  quota.Counter
}

// New returns a Proxy. The key is never passed into a sandbox.
func New(registry *sandboxes.Registry, key *auth.Key) *Proxy {
	p := &Proxy{registry: registry, key: key}
	p.transport = &http.Transport{
		DialContext: p.dial, DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
		MaxIdleConns: 256, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second, TLSHandshakeTimeout: 30 * time.Second,
		// The socket is made inside the sandbox, so there is nobody else that it could be.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	return p
}

// dial takes ID:PORT, and never touches the host's network.
func (p *Proxy) dial(ctx context.Context, _, address string) (net.Conn, error) {
	id, port, _ := strings.Cut(address, ":")
	number, _ := strconv.Atoi(port)
	box, err := p.registry.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	return box.Session.Dial(ctx, number)
}

// Serve needs no credential but the id, unless the sandbox asked for its traffic token.
func (p *Proxy) Serve(w http.ResponseWriter, r *http.Request, id string, port int) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		failed := explain(err)
		w.Header().Set("Connection", "close") // A body that is left unread would break the next request.
		httpserver.JSON(w, failed.Status, map[string]any{"code": failed.Status, "message": failed.Message, "sandboxId": id, "port": port})
	}
	network, err := p.admit(r, id)
	if err != nil {
		fail(w, r, err)
		return
	}
	defer p.requests.Add(id, -1)
	if p.requests.Add(id, 1) > quota.MaxRequests {
		fail(w, r, fault.New(http.StatusTooManyRequests, "the sandbox's ports have %d requests under way: try again later", quota.MaxRequests))
		return
	}
	// A server may answer while it still reads.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy := httputil.ReverseProxy{
		Transport: p.transport, FlushInterval: -1, ErrorHandler: fail, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) { p.rewrite(r, id, port, network) },
	}
	proxy.ServeHTTP(w, r)
}

func (p *Proxy) admit(r *http.Request, id string) (network sandboxes.Network, err error) {
	box, err := p.registry.Get(r.Context(), id)
	if err != nil {
		return network, err
	}
	defer box.Close()
	httpserver.Note(r.Context(), "sandbox", id)
	if public := box.Network.AllowPublicTraffic; public != nil && !*public && !auth.Equal(r.Header.Get(TrafficHeader), p.registry.TrafficToken(id)) {
		return network, fault.New(http.StatusForbidden, "the sandbox's ports need its traffic token: send it as %s", TrafficHeader)
	}
	return box.Network, p.registry.Wake(r.Context(), box)
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest, id string, port int, network sandboxes.Network) {
	r.SetXForwarded()
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", id+":"+strconv.Itoa(port), r.In.URL.RawQuery
	if slices.Contains(network.HTTPSPorts, port) {
		r.Out.URL.Scheme = "https"
	}
	if network.MaskRequestHost != "" {
		r.Out.Host = strings.ReplaceAll(network.MaskRequestHost, "${PORT}", strconv.Itoa(port))
	}
	for _, name := range []string{IDHeader, PortHeader, TrafficHeader} {
		r.Out.Header.Del(name)
	}
	// An application may have credentials of its own under these names.
	for _, name := range append([]string{AccessHeader}, auth.Headers...) {
		if slices.ContainsFunc(r.Out.Header[name], func(value string) bool { return p.key.IsIn(value) || auth.Equal(value, p.registry.AccessToken(id)) }) {
			r.Out.Header.Del(name)
		}
	}
}

// explain tells a visitor, who may be anybody, nothing of the host.
func explain(err error) *fault.Error {
	if known, is := errors.AsType[*fault.Error](err); is && known.Status < http.StatusInternalServerError {
		return known
	}
	switch reason := joberror.Reason(err); {
	case joberror.MeansGone(reason):
		return &fault.Error{Status: http.StatusBadGateway, Message: fault.NotFound}
	case reason == "session_paused":
		return fault.Inside(err)
	case reason == "policy":
		return &fault.Error{Status: http.StatusForbidden, Message: "the operator's policy does not allow connecting to a sandbox's ports"}
	}
	return &fault.Error{Status: http.StatusBadGateway, Message: "The sandbox is running but the port is not open, or gave no HTTP answer"}
}
