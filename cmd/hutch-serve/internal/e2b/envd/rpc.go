package envd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
)

// usualKeepAlive is the time between the messages of a silent stream, unless its client asks for a shorter one.
const usualKeepAlive = 30 * time.Second

type empty struct{}

// codec reads and writes plain structs in the JSON form of Protocol Buffers, which is all that the SDKs speak.
type codec string

func (c codec) Name() string                      { return string(c) }
func (codec) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

func (codec) Unmarshal(data []byte, message any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(message)
}

func (s *Service) options() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(codec("json")), connect.WithCodec(codec("json; charset=utf-8")),
		connect.WithReadMaxBytes(s.maxMessage), connect.WithCompressMinBytes(math.MaxInt),
	)
}

func unary[In, Out any](s *Service, name string, serve func(call, *In) (Out, error)) {
	handler := connect.NewUnaryHandler(name, func(ctx context.Context, r *connect.Request[In]) (*connect.Response[Out], error) {
		out, err := serve(newCall(ctx, r.Header()), r.Msg)
		if err != nil {
			return nil, asConnectError(ctx, err)
		}
		return connect.NewResponse(&out), nil
	}, s.options())
	// Connect would read an oversized message to its end.
	s.mux.Handle("POST "+name, http.MaxBytesHandler(handler, int64(s.maxMessage)))
}

func serverStream[In, Out any](s *Service, name string, serve func(call, *In, *stream[Out]) error) {
	handler := connect.NewServerStreamHandler(name, func(ctx context.Context, r *connect.Request[In], to *connect.ServerStream[Out]) error {
		out := &stream[Out]{to: to, interval: usualKeepAlive}
		if seconds, _ := strconv.Atoi(r.Header().Get("Keepalive-Ping-Interval")); seconds > 0 && seconds < int(usualKeepAlive.Seconds()) {
			out.interval = time.Duration(seconds) * time.Second
		}
		defer out.end()
		return asConnectError(ctx, serve(newCall(ctx, r.Header()), r.Msg, out))
	}, s.options())
	s.mux.Handle("POST "+name, http.MaxBytesHandler(handler, int64(s.maxMessage)))
}

func clientStream[In any](s *Service, name string, serve func(call, *connect.ClientStream[In]) error) {
	s.mux.Handle("POST "+name, connect.NewClientStreamHandler(name, func(ctx context.Context, from *connect.ClientStream[In]) (*connect.Response[empty], error) {
		if err := serve(newCall(ctx, from.RequestHeader()), from); err != nil {
			return nil, asConnectError(ctx, err)
		}
		return connect.NewResponse(&empty{}), nil
	}, s.options()))
}

var codes = map[int]connect.Code{
	http.StatusBadRequest: connect.CodeInvalidArgument, http.StatusUnauthorized: connect.CodeUnauthenticated, http.StatusForbidden: connect.CodePermissionDenied,
	http.StatusNotFound: connect.CodeNotFound, http.StatusConflict: connect.CodeAlreadyExists,
	http.StatusTooManyRequests: connect.CodeResourceExhausted, http.StatusInsufficientStorage: connect.CodeResourceExhausted,
	http.StatusBadGateway: connect.CodeUnavailable, http.StatusGatewayTimeout: connect.CodeDeadlineExceeded,
}

func asConnectError(ctx context.Context, err error) error {
	if _, is := errors.AsType[*connect.Error](err); is || err == nil {
		return err
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	failed := fault.Inside(err)
	fault.Note(ctx, failed)
	return connect.NewError(cmp.Or(codes[failed.Status], connect.CodeInternal), failed)
}

// A stream may be sent to from any goroutine.
type stream[T any] struct {
	interval time.Duration

	mutex sync.Mutex
	// to is nil after the end.
	to    *connect.ServerStream[T]
	timer *time.Timer
}

func (s *stream[T]) send(message T) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.to == nil {
		return context.Canceled
	} else if s.timer != nil {
		s.timer.Reset(s.interval)
	}
	return s.to.Send(&message)
}

// begin sends the first message, and from then on keepAlive whenever the stream has been silent for a while. If a
// send fails, the request's context ends.
func (s *stream[T]) begin(first, keepAlive T) {
	_ = s.send(first)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.timer = time.AfterFunc(s.interval, func() { _ = s.send(keepAlive) })
}

func (s *stream[T]) end() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.to = nil; s.timer != nil {
		s.timer.Stop()
	}
}
