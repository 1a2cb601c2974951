package egress

import (
	"errors"
	"net"
	"net/netip"
	"os"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	largestQuery = 1500
	answerTTL    = 3600 // Seconds. A stand-in never changes.
)

// ServeNames answers on a copy of a UDP socket inside the sandbox, and returns at once. With an empty list it refuses
// every name, so that a program fails at once and the Result says what it wanted.
func (r *Relay) ServeNames(socket *os.File) {
	queries, err := net.FilePacketConn(socket)
	if err != nil {
		return // Look-ups then fail by themselves.
	}
	r.own(queries)
	var listen listenFunc
	if inside := r.listenInside.Load(); inside != nil {
		listen = *inside
	}
	go r.serveNames(queries, listen)
}

// serveNames answers the sandbox's DNS queries from the allow list alone; none is passed on. That is how a program that
// uses no proxy reaches a host under a wildcard, and how the hosts that it was refused get a name in the Result.
// Once it runs, no other goroutine touches the stand-ins.
func (r *Relay) serveNames(queries net.PacketConn, listen listenFunc) {
	query := make([]byte, largestQuery)
	for {
		n, client, err := queries.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if reply, err := r.answer(query[:n], listen); err == nil {
			_, _ = queries.WriteTo(reply, client)
		}
	}
}

func (r *Relay) answer(query []byte, listen listenFunc) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	if header.Response { // Answering one could set the server talking to itself.
		return nil, errors.New("not a query")
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	// Resolvers ask for A and AAAA together, so only A counts as a denial.
	wantsAddress := question.Type == dnsmessage.TypeA
	name, err := canonicalHost(question.Name.String())
	switch {
	case err != nil:
		reply.RCode = dnsmessage.RCodeNameError
	case len(r.list.directPorts(name)) == 0:
		reply.RCode = dnsmessage.RCodeNameError
		if wantsAddress {
			r.denied.add(name)
		}
	case wantsAddress:
		address, ok := r.standInFor(name, listen)
		if !ok || !address.Is4() {
			reply.RCode = dnsmessage.RCodeServerFailure
			break
		}
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply.Pack()
}

// standInFor returns the stand-in of an allowed name, which it opens on first use. Each holds listeners for good, so
// there are no more of them than there may be connections.
func (r *Relay) standInFor(name string, listen listenFunc) (netip.Addr, bool) {
	if address, ok := r.standIns[name]; ok {
		return address, true
	}
	if len(r.standIns) >= len(r.list)+cap(r.slots) {
		r.denied.add(tooManyName)
		return netip.Addr{}, false
	}
	r.last = r.last.Next()
	r.standIns[name] = r.last
	for _, port := range r.list.directPorts(name) {
		// This fails when the job has taken the port itself. The name's other ports and the proxy still work.
		_ = r.openStandIn(listen, netip.AddrPortFrom(r.last, port), endpoint{name, port})
	}
	return r.last, true
}
