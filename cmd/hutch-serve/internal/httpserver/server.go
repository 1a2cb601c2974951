// Package httpserver is what all protocols share: the listener, the limits on connections, the log, the metrics of
// requests, and draining. It knows no route but /healthz.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/netutil"

	"github.com/hutch/hutch/runtime/job"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
)

// Config describes a Server.
type Config struct {
	// Address is HOST:PORT or unix:PATH. Domain is NAME[:PORT], or empty.
	Address, Domain           string
	TLSCert, TLSKey           string
	PlainHTTP                 bool
	MaxConnections            int
	IdleTimeout, DrainTimeout time.Duration
	Log                       *slog.Logger
	Metrics                   prometheus.Registerer
}

// Server is listening from the start, and answers once it is told to Serve.
type Server struct {
	config   Config
	listener net.Listener
	tls      *tls.Config
	// Each request holds running for reading.
	running sync.RWMutex
}

// Listen refuses an address beyond loopback that would carry the key in the clear.
func Listen(ctx context.Context, config Config) (_ *Server, err error) {
	s := &Server{config: config}
	s.config.Domain = strings.ToLower(config.Domain)
	if strings.Trim(s.config.Domain, "abcdefghijklmnopqrstuvwxyz0123456789.-:") != "" {
		return nil, job.Invalid("bad_usage", "--domain takes a name and perhaps a port, such as sandboxes.example.com, not %.80q", config.Domain)
	}
	if config.TLSCert != "" || config.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
		if err != nil {
			return nil, job.Invalid("bad_usage", "cannot use the certificate: %v: give --tls-cert and --tls-key a PEM file each", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	if path, isSocket := strings.CutPrefix(config.Address, "unix:"); isSocket {
		s.listener, err = listenUnix(ctx, path)
	} else {
		s.listener, err = listenTCP(config.Address, s.tls != nil || config.PlainHTTP)
	}
	if _, explained := errors.AsType[*job.Error](err); err != nil && !explained {
		err = fmt.Errorf("cannot listen on %.200q: %w: choose another address with --listen HOST:PORT", config.Address, err)
	}
	return s, err
}

func listenTCP(address string, anywhere bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && !anywhere {
		return nil, job.Invalid("bad_usage", "--listen %s is beyond loopback, where the key could be read on its way: give --tls-cert and --tls-key, or --plain-http", address)
	}
	return net.ListenTCP("tcp", resolved)
}

// listenUnix takes over a socket that a killed server left.
func listenUnix(ctx context.Context, path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", path); errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // If it stays, listening fails.
		} else if err == nil {
			_ = conn.Close()
		}
	}
	return new(net.ListenConfig).Listen(ctx, "unix", path)
}

// Address is not valid for a Unix socket.
func (s *Server) Address() netip.AddrPort {
	if tcp, is := s.listener.Addr().(*net.TCPAddr); is {
		return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
	}
	return netip.AddrPort{}
}

// Domain is the server's name, with the port unless that goes without saying.
func (s *Server) Domain() string {
	domain := cmp.Or(s.config.Domain, "localhost")
	if !strings.Contains(domain, ":") && s.Address().IsValid() {
		domain += ":" + strconv.Itoa(int(s.Address().Port()))
	}
	return strings.TrimSuffix(strings.TrimSuffix(domain, ":443"), ":80")
}

// URL is where clients find the server.
func (s *Server) URL() string {
	address, scheme := s.Address(), "http://"
	if s.tls != nil {
		scheme = "https://"
	}
	switch port := strconv.Itoa(int(address.Port())); {
	case !address.IsValid():
		return s.config.Address
	case address.Addr().IsUnspecified(), s.tls != nil && s.config.Domain != "":
		return scheme + net.JoinHostPort(HostName(s.Domain()), port)
	}
	return scheme + address.String()
}

// Serve answers until ctx ends, and then for as long as requests are under way, up to the DrainTimeout.
func (s *Server) Serve(ctx context.Context, handler http.Handler) error {
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	server := &http.Server{
		Handler: s.observe(handler), TLSConfig: s.tls, Protocols: new(http.Protocols),
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: min(headerTimeout, s.config.IdleTimeout), IdleTimeout: s.config.IdleTimeout,
		HTTP2:       &http.HTTP2Config{WriteByteTimeout: s.config.IdleTimeout},
		ErrorLog:    slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return requests },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	failed := make(chan error, 1)
	go func() {
		if listener := netutil.LimitListener(s.listener, s.config.MaxConnections); s.tls != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		s.config.Log.Info("draining", "timeout", s.config.DrainTimeout)
		draining, stop := context.WithTimeout(requests, s.config.DrainTimeout)
		defer stop()
		if server.Shutdown(draining) != nil {
			s.config.Log.Warn("cutting off the requests that are left")
		}
	}
	// Closing comes first, so that no client takes a cancellation for its answer.
	_ = server.Close()
	cancel()
	s.running.Lock()
	defer s.running.Unlock()
	s.config.Log.Info("stopped: sandboxes live on")
	return err
}

// Close stops listening.
func (s *Server) Close() { _ = s.listener.Close() }
