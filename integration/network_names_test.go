package integration

import (
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/testbed"
)

// The names are those that httptest's certificate covers. They mean these addresses only in the test's own network.
const (
	publicAddress  = "203.0.113.7"
	privateAddress = "10.0.0.7"
	ownAddress     = "198.51.100.7"
	testHosts      = publicAddress + " packages.example.com other.example.com\n" +
		privateAddress + " private.example.com\n" + ownAddress + " own.example.com\n"
)

// inOwnNetwork runs the test again in network and mount namespaces of its own, and reports whether this is that run.
func inOwnNetwork(t *testing.T) bool {
	t.Helper()
	const marker = "HUTCH_TEST_OWN_NETWORK"
	if os.Getenv(marker) == "" {
		binary, err := testbed.Binary()
		check(t, err)
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
		cmd.Env = append(os.Environ(), marker+"=1", "HUTCH_TEST_BINARY="+binary)
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS}
		if out := finish(t, cmd); out.code != 0 || !strings.Contains(out.stdout, "--- PASS: "+t.Name()+" ") {
			t.Errorf("in its own network:\n%s%s", out.stdout, out.stderr)
		}
		return false
	}

	hosts := t.TempDir() + "/hosts"
	check(t, os.WriteFile(hosts, []byte(testHosts), 0o644))
	check(t, unix.Mount(hosts, "/etc/hosts", "", unix.MS_BIND, ""))
	t.Cleanup(func() { check(t, unix.Unmount("/etc/hosts", unix.MNT_DETACH)) })

	loopback, err := netlink.LinkByName("lo")
	check(t, err)
	check(t, netlink.LinkSetUp(loopback))
	check(t, netlink.AddrAdd(loopback, &netlink.Addr{IPNet: netlink.NewIPNet(net.ParseIP(ownAddress))}))
	// A local route answers for an address that no interface has, so hutch takes it for another machine's.
	for _, address := range []string{publicAddress, privateAddress} {
		check(t, netlink.RouteAdd(&netlink.Route{
			LinkIndex: loopback.Attrs().Index, Dst: netlink.NewIPNet(net.ParseIP(address)),
			Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
		}))
	}
	return true
}

func TestNetworkByNameOverTLS(t *testing.T) {
	t.Parallel()
	needRoot(t)
	needImages(t, "base", "python", "javascript", "polyglot")
	if !inOwnNetwork(t) {
		return
	}
	h, packages, clients := newHome(t), packageHandler(t), networkClients()
	servers := map[string]*countingServer{}
	for _, address := range []string{publicAddress, privateAddress, ownAddress} {
		servers[address] = newCountingServer(t, address+":443", packages)
		servers[address].StartTLS()
	}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: servers[publicAddress].Certificate().Raw}))
	get := func(t *testing.T, client, host string, allow ...string) result {
		return h.in(t).run(clients[client].job("https://"+host, certificate, allow...))
	}
	served := want{"stdout has": servedText, "denied": []any{}}

	for name := range clients {
		t.Run(name+" is refused", func(t *testing.T) {
			get(t, name, "other.example.com", "packages.example.com").expect(t, want{"status": "failed", "denies": "other.example.com"})
		})
	}
	for _, client := range []string{"curl", "fetch"} {
		t.Run(client+" gains no internal address by a name", func(t *testing.T) {
			get(t, client, "private.example.com", "private.example.com").expect(t, want{"status": "failed", "denies": privateAddress})
			get(t, client, "own.example.com", "*").expect(t, want{"status": "failed", "denies": "own.example.com"})
		})
	}
	for _, server := range servers {
		server.expectUnreached(t)
	}

	for name := range clients {
		t.Run(name+" is served", func(t *testing.T) {
			get(t, name, "packages.example.com", "packages.example.com").expect(t, served)
		})
	}
	for _, client := range []string{"curl", "fetch"} {
		t.Run(client+" is served under a wildcard, and by a listed address", func(t *testing.T) {
			get(t, client, "other.example.com", "*.example.com").expect(t, served)
			get(t, client, "private.example.com", "private.example.com", privateAddress+":443").expect(t, served)
		})
	}
}
