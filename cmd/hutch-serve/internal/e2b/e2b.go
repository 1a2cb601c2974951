// Package e2b speaks the protocols of E2B's SDKs. It sends each request to the control plane, to a sandbox's commands
// and files, to its interpreter or to one of its ports, and checks the credential that each takes.
package e2b

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/auth"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/control"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/envd"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/interpreter"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/ports"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/quota"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

// The SDKs name these ports for what the server does itself.
const (
	envdPort        = "49983"
	interpreterPort = "49999"
)

// bodiesPerSandbox is how many bodies of the largest size one sandbox's requests may hold.
const bodiesPerSandbox = 4

// Config describes the Handler.
type Config struct {
	Sandboxes *sandboxes.Registry
	Key       *auth.Key
	// Domain has the names of ports below it.
	Domain, Home   string
	MaxBody        int64
	RefuseBrowsers func(http.Handler) http.Handler
	// Others takes the requests that are not E2B's.
	Others http.Handler
}

type router struct {
	Config
	envd        *envd.Service
	interpreter http.Handler
	control     *http.ServeMux
	ports       *ports.Proxy
	// These count what each sandbox's commands, files and interpreter have under way.
	requests, bodies quota.Counter
}

// Handler answers all of the server's requests, since the name of a port may come with any path.
func Handler(config Config) (http.Handler, error) {
	cells, err := interpreter.Handler(config.Home)
	ro := &router{
		Config: config, envd: envd.New(config.MaxBody), interpreter: http.MaxBytesHandler(cells, config.MaxBody),
		control: control.Mux(config.Sandboxes, config.Domain), ports: ports.New(config.Sandboxes, config.Key),
	}
	return ro, err
}

func (ro *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, port, isPortName := ro.parseHost(r.Host)
	switch {
	case isPortName:
		ro.toPort(w, r, id, port)
	case r.Header.Get(ports.IDHeader) != "":
		ro.RefuseBrowsers(http.HandlerFunc(ro.toSandbox)).ServeHTTP(w, r)
	case r.URL.Path == "/healthz":
		httpserver.SetRoute(r, "/healthz")
		httpserver.Health(w, r)
	case r.URL.Path == "/files" && r.URL.Query().Has("signature"):
		ro.toSignedFile(w, r) // Such a URL is made to be handed to a browser.
	default:
		ro.RefuseBrowsers(http.HandlerFunc(ro.toServer)).ServeHTTP(w, r)
	}
}

// parseHost reads PORT-ID.DOMAIN.
func (ro *router) parseHost(host string) (id, port string, ok bool) {
	label, domain, _ := strings.Cut(httpserver.HostName(host), ".")
	port, id, ok = strings.Cut(label, "-")
	return id, port, ok && (domain == "localhost" || domain == httpserver.HostName(ro.Domain))
}

func (ro *router) toServer(w http.ResponseWriter, r *http.Request) {
	switch _, pattern := ro.control.Handler(r); {
	case pattern == "":
		ro.Others.ServeHTTP(w, r)
	case !ro.Key.Opens(r):
		auth.Refuse(w)
	default:
		httpserver.Named(ro.control).ServeHTTP(w, r)
	}
}

func (ro *router) toSandbox(w http.ResponseWriter, r *http.Request) {
	id, port := r.Header.Get(ports.IDHeader), cmp.Or(r.Header.Get(ports.PortHeader), envdPort)
	service, isOwn := map[string]http.Handler{envdPort: ro.envd, interpreterPort: ro.interpreter}[port]
	if !isOwn {
		ro.toPort(w, r, id, port)
		return
	}
	opens := auth.Equal(r.Header.Get(ports.AccessHeader), ro.Sandboxes.AccessToken(id)) || ro.Key.Opens(r)
	// For contexts the SDKs send the traffic token alone. Those routes run no code.
	if port == interpreterPort && strings.HasPrefix(r.URL.Path+"/", "/contexts/") {
		opens = opens || auth.Equal(r.Header.Get(ports.TrafficHeader), ro.Sandboxes.TrafficToken(id))
	}
	if !opens {
		httpserver.Error(w, http.StatusUnauthorized, "the sandbox's token is missing or wrong: get it by creating the sandbox, or connecting to it")
		return
	}
	ro.within(w, r, id, service)
}

func (ro *router) toSignedFile(w http.ResponseWriter, r *http.Request) {
	id, err := envd.Signer(r, ro.Sandboxes)
	if err != nil {
		fault.Write(w, r, err)
		return
	}
	ro.within(w, r, id, ro.envd)
}

// within serves a request that has shown its right to a sandbox.
func (ro *router) within(w http.ResponseWriter, r *http.Request, id string, service http.Handler) {
	httpserver.Note(r.Context(), "sandbox", id)
	defer ro.requests.Add(id, -1)
	if ro.requests.Add(id, 1) > quota.MaxRequests {
		fault.Write(w, r, fault.New(http.StatusTooManyRequests, "the sandbox has %d requests under way: try again later", quota.MaxRequests))
		return
	}
	if streamed := r.URL.Path == "/files" || strings.HasSuffix(r.URL.Path, "/StreamInput"); !streamed {
		full := fault.New(http.StatusTooManyRequests, "the sandbox's requests under way hold too much: try again when some have ended")
		body, release := ro.bodies.Body(id, r.Body, bodiesPerSandbox*ro.MaxBody, full)
		defer release()
		r.Body = body
	}
	box, err := ro.Sandboxes.Get(r.Context(), id)
	if err == nil {
		defer box.Close()
		err = ro.Sandboxes.Wake(r.Context(), box)
	}
	if err != nil {
		fault.WriteInside(w, r, err)
		return
	}
	service.ServeHTTP(w, r.WithContext(sandboxes.NewContext(r.Context(), box)))
}

func (ro *router) toPort(w http.ResponseWriter, r *http.Request, id, port string) {
	httpserver.SetRoute(r, "port")
	number, err := strconv.ParseUint(port, 10, 16)
	switch port = strconv.FormatUint(number, 10); {
	case err != nil || number == 0:
		httpserver.Error(w, http.StatusBadRequest, "the port must be a number from 1 to 65535")
	case port == envdPort || port == interpreterPort:
		httpserver.Error(w, http.StatusForbidden, "a port's name does not lead to commands, files or the interpreter: set E2B_SANDBOX_URL")
	default:
		ro.ports.Serve(w, r, id, int(number))
	}
}
