package main

import (
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
)

func init() {
	register(benchmark{name: "secret", prepare: func(l *lab) ([]side, error) { return downloadWithSecret(l, 100, 1.5) }})
	register(benchmark{name: "secret-1g", prepare: func(l *lab) ([]side, error) { return downloadWithSecret(l, 1000, 0) }})
}

// downloadWithSecret has curl fetch so many megabytes over TLS. The two sizes show whether memory grows.
func downloadWithSecret(l *lab, megabytes int, target float64) ([]side, error) {
	const value = "sk-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGH"
	block := make([]byte, 1_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // It cannot fail.
	size := strconv.Itoa(megabytes * len(block))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != value {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Length", size)
		for range megabytes {
			_, _ = w.Write(block) // The client counts what came.
		}
	}))
	l.atEnd(func() error {
		server.Close()
		return nil
	})
	download := func(flags ...string) func() (sample, error) {
		return func() (sample, error) {
			script := `curl -fsS -o /dev/null -w '%{size_download}' -H "Authorization: $KEY" ` + server.URL
			cmd := l.hutch(append(append([]string{"exec", "--ca-file", "ca.pem"}, flags...), "--", "sh", "-c", script)...)
			var printed strings.Builder
			cmd.Env, cmd.Stdout = append(cmd.Env, "KEY="+value), &printed
			took, err := measure(cmd)
			if err == nil && printed.String() != size {
				err = fmt.Errorf("%s of %s bytes came", &printed, size)
			}
			return took, err
		}
	}
	address := server.Listener.Addr().String()
	return []side{
		{name: "with a secret", run: download("--secret", "KEY@"+address)},
		{name: "through the plain tunnel", atMost: target, run: download("--env", "KEY", "--allow-host", address)},
	}, l.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}
