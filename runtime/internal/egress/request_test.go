package egress

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// shortBody gives its end with its last bytes, as a server's does.
type shortBody struct{ reads atomic.Int32 }

func (b *shortBody) Read(into []byte) (int, error) {
	if b.reads.Add(1) > 1 {
		return 0, http.ErrBodyReadAfterClose
	}
	return copy(into, "sent"), io.EOF
}

func TestABodyIsNotReadPastItsEnd(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer server.Close()
	s, body, reply := serve(t, server.Listener.Addr(), "a.test"), &shortBody{}, httptest.NewRecorder()
	request := httptest.NewRequest(http.MethodPost, "http://a.test/", body)
	request.ContentLength = 4
	via := s.newTransport(s.Relay.open)
	defer via.close()
	if s.pass(via, "http", endpoint{"a.test", httpPort}, reply, request); !strings.Contains(reply.Body.String(), "sent") || body.reads.Load() != 1 {
		t.Errorf("after %d reads the reply is %q", body.reads.Load(), reply.Body)
	}
}
