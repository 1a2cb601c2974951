package egress

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/hutch/hutch/runtime/internal/secret"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// proxyTimeout bounds the wait for a proxy's answer to CONNECT.
	proxyTimeout = 30 * time.Second
	// lookUpTimeout is short, since behind a proxy no name server may answer for outside names.
	lookUpTimeout  = 2 * time.Second
	mostUnanswered = 256
	// largestErrorPage bounds an error's body, which is read whole.
	largestErrorPage = 1 << 20
)

// upstreamProxy is the operator's HTTP proxy, through which allowed connections go.
type upstreamProxy struct {
	choose func(*url.URL) (*url.URL, error)
	// unset means that the environment names none.
	unset bool

	mutex sync.Mutex
	// unanswered has the names whose look-up took too long, so that each connection need not wait again.
	unanswered []string
}

// newUpstreamProxy takes a URL or "env", and returns nil for "". Its errors quote no URL, which may hold a password.
func newUpstreamProxy(setting string) (*upstreamProxy, error) {
	if setting == "" {
		return nil, nil
	}
	config, source := httpproxy.FromEnvironment(), "$https_proxy or $http_proxy"
	if setting != "env" {
		config.HTTPProxy, config.HTTPSProxy, source = setting, setting, "its value"
	}
	for _, written := range []*string{&config.HTTPProxy, &config.HTTPSProxy} {
		if *written = strings.TrimSpace(*written); *written == "" {
			continue
		} else if !strings.Contains(*written, "://") {
			*written = "http://" + *written
		}
		if u, err := url.Parse(*written); err != nil || u.Hostname() == "" || len(u.Path) > 1 || u.RawQuery+u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, job.Invalid("bad_usage", "--upstream-proxy: %s is no HTTP proxy: write http://[USER:PASSWORD@]HOST:PORT, with any of @ / ? # %% in a password percent-encoded", source)
		}
	}
	config.HTTPProxy, config.HTTPSProxy = cmp.Or(config.HTTPProxy, config.HTTPSProxy), cmp.Or(config.HTTPSProxy, config.HTTPProxy)
	return &upstreamProxy{choose: config.ProxyFunc(), unset: config.HTTPProxy == ""}, nil
}

// proxyFor returns nil for a host that is dialled directly.
func (r *Relay) proxyFor(scheme string, to endpoint) *url.URL {
	if r.settings.upstream == nil {
		return nil
	}
	proxy, _ := r.settings.upstream.choose(&url.URL{Scheme: scheme, Host: to.String()}) // It fails only for a CGI program.
	return proxy
}

// checkForProxy applies the rules on addresses as far as it can be done for a name that the proxy will look up itself.
func (r *Relay) checkForProxy(ctx context.Context, to endpoint) error {
	if err := r.checkList(to); err != nil {
		return err
	}
	addresses, err := r.lookUpBriefly(ctx, to.host)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	_, notAddress := netip.ParseAddr(to.host)
	if notAddress != nil && (mayBeAddress(to.host) || err != nil && isLocalName(to.host) && !r.list.names(to)) {
		r.deny(to)
		return fmt.Errorf("%w: a proxy may take %s for an internal address, so allow_hosts must name that itself", errRefused, to)
	} else if err != nil {
		return nil //nolint:nilerr // Only the proxy can look the name up.
	}
	// The proxy may choose any of them.
	for _, address := range addresses {
		if _, err := r.permitted(to, []netip.Addr{address}); err != nil {
			return err
		}
	}
	return nil
}

func (r *Relay) lookUpBriefly(ctx context.Context, host string) ([]netip.Addr, error) {
	p := r.settings.upstream
	p.mutex.Lock()
	known := slices.Contains(p.unanswered, host)
	if p.mutex.Unlock(); known {
		return nil, context.DeadlineExceeded
	}
	brief, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	addresses, err := r.addressesOf(brief, host)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err != nil && brief.Err() != nil && ctx.Err() == nil && len(p.unanswered) < mostUnanswered {
		p.unanswered = append(p.unanswered, host)
	}
	return addresses, err
}

// mayBeAddress knows the spellings that C's resolver takes for one, such as 2130706433 and 0x7f.1.
func mayBeAddress(name string) bool {
	last := name[strings.LastIndexByte(name, '.')+1:]
	return strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
}

// isLocalName knows the names that no public host has.
func isLocalName(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	return dot < 0 || strings.Contains(" localhost localdomain local internal lan home corp arpa ", " "+name[dot+1:]+" ")
}

// dialProxy connects to the operator's proxy, which no rule on addresses binds.
func (r *Relay) dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	port := map[string]string{"http": "80", "https": "443"}[proxy.Scheme]
	conn, err := r.outside.dialProxy(ctx, net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err == nil && proxy.Scheme == "https" {
		conn, err = r.handshake(ctx, conn, proxy.Hostname())
	}
	if err != nil && ctx.Err() == nil {
		// The cause holds addresses of the host's network, so the program is not told it.
		_ = r.settings.warn("hutch could not reach the upstream proxy: %v: check --upstream-proxy and --ca-file", err)
	}
	if err != nil {
		return nil, errors.New("hutch could not reach its upstream proxy")
	}
	return conn, nil
}

// connectThrough has the proxy open a tunnel.
func (r *Relay) connectThrough(ctx context.Context, proxy *url.URL, to endpoint) (net.Conn, error) {
	conn, err := r.dialProxy(ctx, proxy)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, proxyTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{"User-Agent": {"hutch"}}}
	if proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+credentialsOf(proxy))
	}
	var reply *http.Response
	buffered := bufio.NewReader(io.LimitReader(conn, largestHeader))
	if err = request.Write(conn); err == nil {
		reply, err = http.ReadResponse(buffered, request)
	}
	if !keep() || err != nil {
		err = fmt.Errorf("hutch's upstream proxy gave no answer for %s", to)
	} else if reply.StatusCode/100 != 2 {
		err = r.refusedByProxy(reply.StatusCode, to)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	early, _ := buffered.Peek(buffered.Buffered()) // A server may speak first.
	return replaying(conn, early), nil
}

func (r *Relay) refusedByProxy(status int, to endpoint) error {
	if status == http.StatusProxyAuthRequired {
		return r.settings.warn("the upstream proxy wants other credentials: give --upstream-proxy a URL with USER:PASSWORD@")
	}
	return r.settings.warn("the upstream proxy answered %d %s for %s", status, http.StatusText(status), to)
}

func credentialsOf(proxy *url.URL) string {
	password, _ := proxy.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
}

// withoutCredentials is for an error, since the page of a proxy may quote the request that it got.
func withoutCredentials(reply *http.Response, proxy *url.URL) (*http.Response, error) {
	if proxy.User == nil || reply.Body == http.NoBody {
		return reply, nil
	}
	defer reply.Body.Close()
	if err := makeReadable(reply); err != nil {
		return nil, err
	}
	page, err := io.ReadAll(io.LimitReader(reply.Body, largestErrorPage))
	if err != nil {
		return nil, err
	}
	reply.Body = io.NopCloser(strings.NewReader(secret.Conceal(string(page), strings.TrimRight(credentialsOf(proxy), "="), "(hidden)")))
	return reply, nil
}
