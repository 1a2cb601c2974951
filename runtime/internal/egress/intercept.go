package egress

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/hutch/hutch/runtime/internal/trust"
)

// tlsHandshake is the first byte of a TLS client.
const tlsHandshake = 0x16

// Authority signs for the hosts that have secrets. It is made when it is first needed.
func (r *Relay) Authority() (*trust.Authority, error) { return r.authority() }

// carry joins a connection from inside, which has sent early so far, to upstream. It opens HTTP to a host that may get
// a secret, and nothing else.
func (r *Relay) carry(inside, upstream net.Conn, to endpoint, early []byte) {
	if len(r.secretsFor("https", to)) == 0 {
		r.tunnel(inside, upstream, early)
		return
	}
	defer r.own(upstream)()
	open := r.openFirstWith(upstream, time.Now())
	var greeting []byte
	if len(early) == 0 {
		early, greeting = firstWords(inside, upstream)
	}
	switch {
	case len(greeting) > 0 || len(early) == 0:
		r.tunnel(inside, replaying(upstream, greeting), early)
	case early[0] == tlsHandshake:
		r.serveHost(newGatheringServer(replaying(inside, early), r.serverConfig(to)), "https", to, open)
	case isHTTP(early) && len(r.secretsFor("http", to)) > 0:
		r.serveHost(replaying(inside, early), "http", to, open)
	default:
		r.tunnel(inside, upstream, early)
	}
}

// firstWords waits until either side has sent something or ended, since in some protocols the server speaks first.
func firstWords(inside, upstream net.Conn) (fromInside, fromUpstream []byte) {
	setDeadlines := func(t time.Time) { _, _ = inside.SetReadDeadline(t), upstream.SetReadDeadline(t) } // They fail only once closed.
	defer setDeadlines(time.Time{})
	read := func(conn net.Conn) []byte {
		words := make([]byte, 1024)
		n, _ := conn.Read(words) // An end or a failure shows again at the next read.
		setDeadlines(time.Unix(1, 0))
		return words[:n]
	}
	var reading sync.WaitGroup
	reading.Go(func() { fromUpstream = read(upstream) })
	fromInside = read(inside)
	reading.Wait()
	return fromInside, fromUpstream
}

// isHTTP goes by the method and the start of the target.
func isHTTP(start []byte) bool {
	rest := bytes.TrimLeft(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	return len(rest) < len(start) && (bytes.HasPrefix(rest, []byte(" /")) || bytes.HasPrefix(rest, []byte(" http://")))
}

// serverConfig answers only a client that asks for the host which it dialled.
func (r *Relay) serverConfig(to endpoint) *tls.Config {
	certify := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		_, notAddress := netip.ParseAddr(to.host)
		// TLS has no name for an address.
		if name, _ := canonicalHost(hello.ServerName); name != to.host && (hello.ServerName != "" || notAddress != nil) {
			return nil, r.settings.warn("hutch refused a connection to %s, which has a secret, since its TLS name was not that host's", to)
		}
		authority, err := r.Authority()
		if err != nil {
			return nil, err
		}
		return authority.Issue(to.host)
	}
	return &tls.Config{GetCertificate: certify, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true}
}

// serveHost passes the requests of one connection to one host, and returns when that connection has ended.
func (r *Relay) serveHost(inside net.Conn, scheme string, to endpoint, open opener) {
	via := r.newTransport(open)
	defer via.close()
	server := r.newServer(func(w http.ResponseWriter, request *http.Request) { r.pass(via, scheme, to, w, request) })
	_ = server.Serve(newSingleListener(inside)) // It ends with the listener's error.
}
