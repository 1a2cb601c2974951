package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/cmd/internal/cli"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/session"
)

func newSessionForwardCommand() *cobra.Command {
	var operator cli.OperatorFlags
	cmd := &cobra.Command{
		Use:   "forward ID [[ADDRESS:]HOSTPORT:]PORT",
		Short: "Relay a port of the host to one of a session's loopback",
		Long: `Relay TCP from a port of the host to one of a session's loopback, until it is stopped. It prints
the address that it listens on: by default 127.0.0.1 and a free port. Whoever can connect there
reaches the session's server.`,
		Example: `  hutch session forward "$id" 8080:3000`,
		Args:    cobra.ExactArgs(2),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the address as JSON")
	operator.AddPolicy(cmd)
	return sessionVerb(cmd, &operator, func(s *session.Session, args []string) error {
		address, port, err := parseForward(args[0])
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancelCause(cmd.Context())
		defer stop(nil)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return job.Invalid("cannot_listen", "%v: choose another address or port, or leave them out", err)
		}
		err = s.Forward(ctx, session.Forwarding{
			Listener: listener, Port: port, Failed: func(err error) { notify("%v", err) },
			Ready: func() {
				if err := printAddress(listener.Addr(), *asJSON); err != nil {
					stop(err)
				}
			},
		})
		return cmp.Or(context.Cause(ctx), err)
	})
}

func printAddress(address net.Addr, asJSON bool) error {
	if asJSON {
		return printJSON(map[string]string{"address": address.String()})
	}
	_, err := fmt.Println(address)
	return err
}

func parseForward(written string) (address string, port int, err error) {
	outside, inside := "0", written
	if colon := strings.LastIndexByte(written, ':'); colon >= 0 {
		outside, inside = written[:colon], written[colon+1:]
	}
	host, hostPort, err := net.SplitHostPort(outside)
	if err != nil {
		hostPort = outside
	}
	_, outerErr := strconv.ParseUint(hostPort, 10, 16)
	if port, err = strconv.Atoi(inside); err != nil || outerErr != nil {
		return "", 0, usageError("%.80q names no port: write PORT, HOSTPORT:PORT or ADDRESS:HOSTPORT:PORT, such as 8080:3000", written)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), hostPort), port, nil
}
