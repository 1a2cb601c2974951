package egress

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/internal/secret"
)

// silent keeps what a hostile client provokes from the host's stderr.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

// secretsFor returns those that may go to a host. In the clear, that is only an address which the secret itself lists.
func (r *Relay) secretsFor(scheme string, to endpoint) []*secret.Secret {
	_, notAddress := netip.ParseAddr(to.host)
	return slices.DeleteFunc(slices.Clone(r.settings.Secrets.All()), func(s *secret.Secret) bool {
		hosts, _ := parseAllowList(s.Hosts) // They were checked, and none would allow nothing.
		return !hosts.allows(to) || scheme != "https" && notAddress != nil
	})
}

// pass sends one request to a host, with that host's secrets, and returns its reply.
func (r *Relay) pass(via *transport, scheme string, to endpoint, w http.ResponseWriter, request *http.Request) {
	// A server with many names, or a proxy, goes by what the request names, not by the connection.
	if named, err := parseEndpoint(request.Host, portOf(scheme)); err != nil || named != to || request.URL.Opaque != "" || request.Method == http.MethodConnect {
		http.Error(w, fmt.Sprintf("hutch refused the request: the connection leads to %s, so the request must name that host", to), http.StatusMisdirectedRequest)
		return
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			// ReverseProxy would drop the parts of a query that Go cannot parse.
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = scheme, to.String(), p.In.URL.RawQuery
			if p.Out.Body != nil {
				p.Out.Body = &endingBody{ReadCloser: p.Out.Body}
			}
		},
		Transport:     via,
		FlushInterval: -1,
		ErrorLog:      silent(),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { reportFailure(w, err) },
	}
	switch secrets := r.secretsFor(scheme, to); {
	case len(secrets) == 0:
		proxy.ServeHTTP(w, request)
	case scheme == "http" && r.proxyFor(scheme, to) != nil:
		refusal := r.settings.warn("hutch refused a request to %s, since the upstream proxy would read its secret: use https, or add the address to no_proxy", to)
		http.Error(w, refusal.Error(), http.StatusForbidden)
	default:
		r.passWithSecrets(proxy, secrets, to, w, request)
	}
}

func (r *Relay) passWithSecrets(proxy *httputil.ReverseProxy, secrets []*secret.Secret, to endpoint, w http.ResponseWriter, request *http.Request) {
	request = request.Clone(request.Context())
	askForReadableReply(request)
	exchange, err := secret.Inject(request.Header, secrets)
	if err != nil {
		http.Error(w, r.settings.warn("hutch refused a request to %s: %v", to, err).Error(), http.StatusForbidden)
		return
	}
	sent := &httptrace.ClientTrace{WroteHeaders: func() {
		for _, used := range exchange.Used {
			used.CountUse(to.host)
		}
	}}
	reply := exchange.Reply(w)
	defer reply.Close()
	proxy.ModifyResponse = func(response *http.Response) error {
		reply.HideHeader(response.Header) // That of a WebSocket does not pass through the writer.
		large := response.ContentLength > largeBody && response.Body != http.NoBody
		err := makeReadable(response)
		if err == nil && large {
			response.Body = prefetching(response.Body)
		}
		return err
	}
	proxy.ServeHTTP(reply, request.WithContext(httptrace.WithClientTrace(request.Context(), sent)))
	reply.Finish()
}

// askForReadableReply leaves the server only the encodings and protocols in which hutch can find an echo.
func askForReadableReply(request *http.Request) {
	header, encoding := request.Header, "identity"
	// A part cannot be decoded, and the compressed length that HEAD gives would confirm a guess at the value.
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") && header.Get("Range") == "" && request.Method != http.MethodHead {
		encoding = "gzip"
	}
	if header.Set("Accept-Encoding", encoding); !strings.EqualFold(header.Get("Upgrade"), "websocket") {
		header.Del("Upgrade")
	}
}

// makeReadable decodes a body, and drops its length, which a placeholder may change.
func makeReadable(response *http.Response) error {
	if response.Body == http.NoBody || response.StatusCode == http.StatusSwitchingProtocols {
		if response.Header.Get("Content-Encoding") != "" {
			response.Header.Del("Content-Length")
		}
		return nil
	}
	switch strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
	case "gzip", "x-gzip":
		response.Body = &gzipBody{ReadCloser: response.Body}
		response.Header.Del("Content-Encoding")
	default:
		return errors.New("hutch refused the reply: its Content-Encoding was not asked for, and could hide a secret")
	}
	response.Header.Del("Content-Length")
	response.ContentLength = -1
	return nil
}

// gzipBody starts on the first read, so that the headers of a slow stream are not held up.
type gzipBody struct {
	io.ReadCloser
	decoded *gzip.Reader
}

func (b *gzipBody) Read(into []byte) (n int, err error) {
	if b.decoded == nil {
		if b.decoded, err = gzip.NewReader(b.ReadCloser); err != nil {
			return 0, err
		}
	}
	return b.decoded.Read(into)
}

// endingBody remembers its end. The server closes a request's body as the reply begins, and the transport, which reads
// once more, would take that for a failure and cut the reply off.
type endingBody struct {
	io.ReadCloser
	ended bool
}

func (b *endingBody) Read(into []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	n, err := b.ReadCloser.Read(into)
	b.ended = errors.Is(err, io.EOF)
	return n, err
}

func portOf(scheme string) uint16 {
	if scheme == "http" {
		return httpPort
	}
	return httpsPort
}
