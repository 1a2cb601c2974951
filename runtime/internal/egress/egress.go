// Package egress lets a sandbox that has only loopback reach the hosts on an allow list.
//
// A [Relay] runs on the host and holds listening sockets inside the sandbox's network namespace: an HTTP proxy, a name
// server, and a stand-in address for each allowed host. No packet passes; the relay checks each connection and makes its own.
// It reads only the HTTP that it must: that to a host with a secret, and plain requests that go by way of a proxy.
package egress

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hutch/hutch/runtime/internal/trust"
	"github.com/hutch/hutch/runtime/job"
)

const (
	// proxyAddress has a port above the kernel's ephemeral range, where a job's own servers seldom listen.
	proxyAddress = "127.77.0.1:61080"

	connectionsVariable = "HUTCH_MAX_CONNECTIONS"
	defaultConnections  = 256
)

// Relay carries the connections of one sandbox.
type Relay struct {
	list      allowList
	settings  Settings
	authority func() (*trust.Authority, error)
	roots     func() *x509.CertPool
	outside   outside
	denied    denials
	// slots holds a token for each open connection.
	slots chan struct{}
	// dials holds one for each dial, which may outlast the connection that asked for it.
	dials chan struct{}
	// listeners counts those of the stand-ins.
	listeners atomic.Int64
	// listenInside is set by ServeIn, without which the list must be empty.
	listenInside atomic.Pointer[listenFunc]

	ctx     context.Context // Ends with the Relay, and closes every socket that it has.
	cancel  context.CancelFunc
	sockets sync.WaitGroup
	closing sync.Mutex // Keeps a socket from joining while Close waits for the others.

	standIns map[string]netip.Addr // By host: the address inside that leads to it.
	last     netip.Addr            // The stand-in that was handed out last.
	hosts    string
}

// New checks an allow list. Nothing listens until [Relay.ServeIn].
func New(allow []string, settings Settings) (*Relay, error) {
	list, err := parseAllowList(allow)
	if err != nil {
		return nil, err
	}
	connections := defaultConnections
	if setting := os.Getenv(connectionsVariable); setting != "" {
		if connections, err = strconv.Atoi(setting); err != nil || connections < 1 {
			return nil, job.Invalid("bad_setting", "$%s is %q: it must be a whole number above 0", connectionsVariable, setting)
		}
	}
	r := &Relay{list: list, outside: hostNetwork(), slots: make(chan struct{}, connections), dials: make(chan struct{}, connections)}
	r.settings, r.authority, r.roots = settings, sync.OnceValues(trust.NewAuthority), sync.OnceValue(settings.roots)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.planStandIns()
	return r, nil
}

// Env returns the variables that point programs at the proxy. The job's own should override them.
func (r *Relay) Env() map[string]string {
	if len(r.list) == 0 {
		// There is no proxy. These two would ask for a refused name again, npm for over a minute.
		return map[string]string{"PIP_RETRIES": "0", "npm_config_fetch_retries": "0"}
	}
	// The sandbox's own servers need no proxy, unless the list claims every port of their address for the host.
	var local []string
	for _, host := range []string{"localhost", "127.0.0.1", "::1", "0.0.0.0", "hutch"} {
		if !r.list.names(endpoint{host, anyPort}) {
			local = append(local, host)
		}
	}
	// pip takes a refusal for a passing fault, and by default would retry it for 8 seconds.
	env := map[string]string{"PIP_RETRIES": "2"}
	for name, value := range map[string]string{
		"http_proxy":  "http://" + proxyAddress,
		"https_proxy": "http://" + proxyAddress,
		"no_proxy":    strings.Join(local, ","),
	} {
		env[name], env[strings.ToUpper(name)] = value, value
	}
	return env
}

// Hosts returns the lines for /etc/hosts that lead each exactly named host to its stand-in.
func (r *Relay) Hosts() string { return r.hosts }

// Close ends every connection, and returns once the sockets inside the sandbox are closed.
func (r *Relay) Close() error {
	r.closing.Lock()
	r.cancel()
	r.closing.Unlock()
	r.sockets.Wait()
	return nil
}

// own has the Relay's end close socket. The function returned closes it sooner, and may be called many times.
func (r *Relay) own(socket io.Closer) (release func()) {
	r.closing.Lock()
	defer r.closing.Unlock()
	if r.ctx.Err() != nil {
		_ = socket.Close()
		return func() {}
	}
	r.sockets.Add(1)
	closeOnce := sync.OnceFunc(func() {
		_ = socket.Close()
		r.sockets.Done()
	})
	stop := context.AfterFunc(r.ctx, closeOnce)
	return func() {
		stop()
		closeOnce()
	}
}

func (r *Relay) tooManyConnections() string {
	return fmt.Sprintf("hutch refused the connection: %d are open, and $%s allows no more", cap(r.slots), connectionsVariable)
}
