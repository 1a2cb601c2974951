package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// fakeNetwork stands for the host's network. It opens no socket.
type fakeNetwork struct {
	answers         []string // To each look-up in turn: addresses with spaces between.
	silent          string   // An address that does not answer.
	lookups, dialed []string
}

const ownPublicAddress = "198.51.100.7"

func relayOn(t *testing.T, network *fakeNetwork, allow ...string) *Relay {
	t.Helper()
	r, err := New(allow, Settings{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	r.outside = outside{
		resolve: func(_ context.Context, name string) (found []netip.Addr, _ error) {
			for address := range strings.FieldsSeq(network.answers[len(network.lookups)]) {
				found = append(found, netip.MustParseAddr(address))
			}
			network.lookups = append(network.lookups, name)
			return found, nil
		},
		dial: func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			network.dialed = append(network.dialed, to.String())
			if to.Addr().String() == network.silent {
				return nil, errors.New("no answer")
			}
			conn, _ := net.Pipe()
			return conn, nil
		},
		ownAddresses: func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ownPublicAddress)}, nil },
	}
	return r
}

func deniedNames(r *Relay) string {
	var names []string
	for _, denial := range r.Take() {
		names = append(names, fmt.Sprintf("%s x%d", denial.Name, denial.Count))
	}
	return strings.Join(names, ", ")
}

func TestInternalAddressesAreRefusedUnlessNamed(t *testing.T) {
	for address := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 172.31.255.254 192.168.1.1 169.254.1.2
		100.64.0.1 0.1.2.3 192.0.0.9 198.19.0.1 240.0.0.1 168.63.129.16 ::1 fe80::1 fd00::1 fec0::1 ::ffff:10.1.2.3 ::10.1.2.3
		64:ff9b::10.1.2.3 64:ff9b::198.51.100.7 64:ff9b:1::1 2002:a01:203::1 2001::1 ` + ownPublicAddress) {
		network := &fakeNetwork{answers: []string{address, address}}
		literal, _ := parseEndpoint(address, 7)
		for _, to := range []endpoint{{"a.test", 7}, literal} {
			r := relayOn(t, network, "*", endpoint{literal.host, 8}.String())
			if _, err := r.connect(t.Context(), to); !errors.Is(err, errRefused) || network.dialed != nil {
				t.Errorf("%s at %s: %v, dialed %v", to, address, err, network.dialed)
			}
			if got, want := deniedNames(r), to.String()+" x1"; got != want {
				t.Errorf("denied %q, want %q", got, want)
			}
		}
		_, err := relayOn(t, network, "a.test", literal.String()).connect(t.Context(), endpoint{"a.test", 7})
		if err != nil || !slices.Equal(network.dialed, []string{literal.String()}) {
			t.Errorf("%s, once named: %v, dialed %v", address, err, network.dialed)
		}
	}
}

func TestAddressesOfNoOneHostAreNotPublic(t *testing.T) {
	for _, address := range []string{"0.0.0.0", "::", "224.0.0.1", "255.255.255.255", "ff02::1"} {
		if public(netip.MustParseAddr(address), nil) {
			t.Errorf("%s counts as public", address)
		}
	}
}

func TestOnlyThePublicAnswersAreDialedInTurn(t *testing.T) {
	network := &fakeNetwork{answers: []string{"10.0.0.1 192.0.2.1 ::1 2001:db8::1 192.0.2.2"}, silent: "192.0.2.1"}
	if _, err := relayOn(t, network, "a.test").connect(t.Context(), endpoint{"a.test", 443}); err != nil {
		t.Fatal(err)
	}
	if want := []string{"192.0.2.1:443", "[2001:db8::1]:443"}; !slices.Equal(network.dialed, want) {
		t.Errorf("dialed %v, want %v", network.dialed, want)
	}
}

func TestANameIsResolvedOnceForEachConnection(t *testing.T) {
	network := &fakeNetwork{answers: []string{"192.0.2.1", "10.0.0.1"}}
	r := relayOn(t, network, "a.test")
	_, first := r.connect(t.Context(), endpoint{"a.test", 443})
	_, second := r.connect(t.Context(), endpoint{"a.test", 443})
	if first != nil || !errors.Is(second, errRefused) || !slices.Equal(network.dialed, []string{"192.0.2.1:443"}) {
		t.Errorf("got %v, then %v; dialed %v", first, second, network.dialed)
	}
	if got, want := deniedNames(r), "10.0.0.1 x1, a.test x1"; got != want {
		t.Errorf("denied %q, want %q", got, want)
	}
}

func TestARefusedNameIsNeverLookedUp(t *testing.T) {
	network := &fakeNetwork{answers: []string{"192.0.2.1"}}
	r := relayOn(t, network, "a.test:443")
	for _, to := range []endpoint{{"b.test", 443}, {"b.test", 80}, {"b.test", 22}, {"a.test", 80}} {
		if _, err := r.connect(t.Context(), to); !errors.Is(err, errRefused) || network.lookups != nil {
			t.Errorf("%s: %v, looked up %v", to, err, network.lookups)
		}
	}
	if got, want := deniedNames(r), "a.test:80 x1, b.test x2, b.test:22 x1"; got != want {
		t.Errorf("denied %q, want %q", got, want)
	}
	if again := r.Take(); again != nil {
		t.Errorf("the second Take gave %v", again)
	}
}

func TestDialsUnderWayAreBounded(t *testing.T) {
	t.Setenv(connectionsVariable, "1")
	r, to := relayOn(t, &fakeNetwork{}, "*"), endpoint{"192.0.2.1", 443}
	var dials int
	var meanwhile error
	r.outside.dial = func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
		if dials++; dials == 1 {
			_, meanwhile = r.connect(ctx, to)
		}
		return nil, errors.New("no answer")
	}
	for range 2 {
		if _, err := r.connect(t.Context(), to); errors.Is(err, errRefused) {
			t.Errorf("with no dial under way: %v", err)
		}
	}
	if denied := deniedNames(r); !errors.Is(meanwhile, errRefused) || dials != 2 || denied != tooManyName+" x1" {
		t.Errorf("beside a dial: %v; %d dials, denied %q", meanwhile, dials, denied)
	}
}

func TestFailuresAreNotDenials(t *testing.T) {
	r := relayOn(t, &fakeNetwork{answers: []string{"", "192.0.2.1"}, silent: "192.0.2.1"}, "a.test")
	for _, want := range []string{"no address for a.test", "could not reach a.test:443"} {
		if _, err := r.connect(t.Context(), endpoint{"a.test", 443}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if denied := r.Take(); denied != nil {
		t.Errorf("denied %v", denied)
	}
}

func TestNothingIsDialedWhenTheHostsOwnAddressesAreUnknown(t *testing.T) {
	network := &fakeNetwork{}
	r := relayOn(t, network, "*")
	r.outside.ownAddresses = func() ([]netip.Addr, error) { return nil, errors.New("no netlink") }
	if _, err := r.connect(t.Context(), endpoint{"192.0.2.1", 443}); err == nil || network.dialed != nil {
		t.Errorf("got %v, dialed %v", err, network.dialed)
	}
}

func TestInterfaceAddressesHoldLoopback(t *testing.T) {
	if own, err := interfaceAddresses(); err != nil || !slices.Contains(own, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %v, %v", own, err)
	}
}

func TestDenialsAreBoundedAndAllCounted(t *testing.T) {
	r := relayOn(t, &fakeNetwork{})
	for i := range 10 * mostDenials {
		r.deny(endpoint{fmt.Sprintf("h%d.test", i), 443})
	}
	if denied := r.Take(); len(denied) != mostDenials+1 || denied[0].Name != otherHosts || denied[0].Count != 9*mostDenials {
		t.Errorf("%d denials, the first %v", len(denied), denied[0])
	}
}

func TestAHandshakeCountsAsADialAndEndsWithTheRelay(t *testing.T) {
	t.Setenv(connectionsVariable, "1")
	r, failed := relayOn(t, &fakeNetwork{}, "*"), make(chan error)
	ours, server := net.Pipe()
	dial := r.dialHostAt("https", func(context.Context, endpoint) (net.Conn, error) { return ours, nil })
	go func() {
		_, err := dial(context.Background(), "tcp", "192.0.2.1:443")
		failed <- err
	}()
	_, _ = server.Read(make([]byte, 1)) // The handshake has begun, and gets no answer.
	if _, err := r.connect(t.Context(), endpoint{"192.0.2.1", 443}); !errors.Is(err, errRefused) {
		t.Errorf("beside a handshake: %v", err)
	}
	if _ = r.Close(); !errors.Is(<-failed, context.Canceled) {
		t.Error("the handshake outlasted the relay")
	}
}
