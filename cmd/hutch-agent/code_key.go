package main

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

// keyEnters reports whether the sandbox gets the key itself. A word that stands for no key could not be a secret: it
// would be replaced in the model's replies.
func (t *turn) keyEnters() bool { return t.flags.keyInside || len(t.key) < shortestKey }

// fitAPIToSecret deals with plain HTTP, over which a secret goes only to an address.
func (t *turn) fitAPIToSecret() error {
	if _, err := netip.ParseAddr(t.api.Hostname()); err == nil || t.api.Scheme != "http" || t.keyEnters() {
		return nil
	}
	if !strings.EqualFold(t.api.Hostname(), "localhost") {
		return cli.UsageError("the key goes over plain HTTP only to an address, not to %s: use https or its address in --base-url, or pass --key-inside", t.api.Hostname())
	}
	_, port, _ := net.SplitHostPort(allowEntries(t.api)[0])
	t.api.Host = net.JoinHostPort("127.0.0.1", port)
	return nil
}

// lendKey comes after the setup, which has no use for the key, and in each turn, since a supervisor may have restarted.
func (t *turn) lendKey(ctx context.Context, s *session.Session) error {
	if t.keyEnters() {
		return nil
	}
	return withRemedy(s.SetSecret(ctx, job.Secret{Name: keyVariable, Value: string(t.key), Hosts: allowEntries(t.api)[:1]}))
}
