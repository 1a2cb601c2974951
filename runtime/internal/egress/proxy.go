package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

const (
	largestHeader = 64 << 10
	headerTimeout = time.Minute
	idleTimeout   = time.Minute
	idleUpstreams = 16
)

// serveProxy answers CONNECT and plain HTTP proxy requests until the Relay is closed.
func (r *Relay) serveProxy(listener net.Listener) {
	silent := log.New(io.Discard, "", 0) // What a hostile client provokes must not reach the host's stderr.
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			to, err := parseEndpoint(address, httpPort)
			if err != nil {
				return nil, err
			}
			return r.connect(ctx, to)
		},
		DisableCompression:     true,
		MaxConnsPerHost:        cap(r.slots),
		MaxIdleConns:           idleUpstreams,
		MaxIdleConnsPerHost:    idleUpstreams,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: largestHeader,
	}
	defer transport.CloseIdleConnections()
	plain := &httputil.ReverseProxy{
		// ReverseProxy would drop the parts of a query that Go cannot parse.
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { reportFailure(w, err) },
	}
	server := &http.Server{
		Handler:           r.proxyHandler(plain),
		BaseContext:       func(net.Listener) context.Context { return r.ctx },
		MaxHeaderBytes:    largestHeader,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          silent,
	}
	busy := "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n" + r.tooManyConnections() + "\n"
	_ = server.Serve(boundedListener{listener, r, busy})
}

func (r *Relay) proxyHandler(plain http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		to, err := parseEndpoint(request.URL.Host, httpsPort)
		switch scheme := request.URL.Scheme; {
		case err == nil && request.Method == http.MethodConnect:
			r.serveConnect(w, to)
		case err == nil && (scheme == "http" || scheme == "https"):
			plain.ServeHTTP(w, request)
		default:
			http.Error(w, "hutch's proxy takes CONNECT HOST:PORT, or a request for a whole http:// URL", http.StatusBadRequest)
		}
	}
}

func (r *Relay) serveConnect(w http.ResponseWriter, to endpoint) {
	// Not the request's context: that ends when a client sends all it has and shuts its side, still waiting for the answer.
	upstream, err := r.connect(r.ctx, to)
	if err != nil {
		w.Header().Set("Connection", "close")
		reportFailure(w, err)
		return
	}
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = upstream.Close()
		return
	}
	defer inside.Close()
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(inside, "HTTP/1.1 200 Connection established\r\n\r\n") // If this fails, so does the tunnel.
	r.tunnel(inside, upstream, early)
}

func reportFailure(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if errors.Is(err, errRefused) {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}
