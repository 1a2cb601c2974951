// Package envd does, from outside a sandbox, what E2B's daemon does inside: commands and files. Each request's context
// has its sandbox.
package envd

import (
	"net/http"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

// Service checks no token.
type Service struct {
	mux        *http.ServeMux
	maxMessage int
}

// New returns a Service that takes messages of up to so many bytes. A file may be as large as the sandbox's disk.
func New(maxMessage int64) *Service {
	s := &Service{mux: http.NewServeMux(), maxMessage: int(maxMessage)}
	s.mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	s.mux.HandleFunc("GET /files", download)
	s.mux.HandleFunc("POST /files", upload)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fault.Write(w, r, fault.New(http.StatusNotImplemented, "%s %.200s: hutch does not have this route of envd's", r.Method, r.URL.Path))
	})

	const process = "/process.Process/"
	serverStream(s, process+"Start", start)
	serverStream(s, process+"Connect", reconnect)
	clientStream(s, process+"StreamInput", streamInput)
	unary(s, process+"List", listProcesses)
	unary(s, process+"Update", resize)
	unary(s, process+"SendInput", sendInput)
	unary(s, process+"SendSignal", sendSignal)
	unary(s, process+"CloseStdin", closeStdin)

	const filesystem = "/filesystem.Filesystem/"
	unary(s, filesystem+"Stat", stat)
	unary(s, filesystem+"ListDir", listDir)
	unary(s, filesystem+"MakeDir", makeDir)
	unary(s, filesystem+"Move", move)
	unary(s, filesystem+"Remove", remove)
	serverStream(s, filesystem+"WatchDir", watchDir)
	unary(s, filesystem+"CreateWatcher", createWatcher)
	unary(s, filesystem+"GetWatcherEvents", watcherEvents)
	unary(s, filesystem+"RemoveWatcher", removeWatcher)
	return s
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	httpserver.Named(s.mux).ServeHTTP(w, r)
}
