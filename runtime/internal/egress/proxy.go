package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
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
	via := r.newTransport(r.open)
	defer via.close()
	server := r.newServer(func(w http.ResponseWriter, request *http.Request) {
		scheme := request.URL.Scheme
		switch to, err := parseEndpoint(request.URL.Host, portOf(scheme)); {
		case err == nil && request.Method == http.MethodConnect:
			r.serveConnect(w, to)
		case err == nil && (scheme == "http" || scheme == "https"):
			r.pass(via, scheme, to, w, request)
		default:
			http.Error(w, "hutch's proxy takes CONNECT HOST:PORT, or a request for a whole http:// URL", http.StatusBadRequest)
		}
	})
	busy := "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n" + r.tooManyConnections() + "\n"
	_ = server.Serve(boundedListener{listener, r, busy})
}

func (r *Relay) newServer(handler http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return r.ctx },
		MaxHeaderBytes:    largestHeader,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          silent(),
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
	r.carry(inside, upstream, to, early)
}

func reportFailure(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if errors.Is(err, errRefused) {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}
