package egress

import (
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/runtime/internal/netns"
)

// ServeIn starts relaying for a network namespace, whose loopback must be up, and returns at once.
// The caller may close the namespace afterwards, and must close the Relay even after an error.
func (r *Relay) ServeIn(network *os.File) error {
	fd, err := unix.FcntlInt(network.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("keep the sandbox's network namespace: %w", err)
	}
	inside := netns.Namespace{File: os.NewFile(uintptr(fd), network.Name())}
	r.own(inside.File)

	if err := inside.Do(r.claimAddresses); err != nil {
		return fmt.Errorf("prepare the sandbox's network for allow_hosts: %w", err)
	}
	listen := func(address string) (listener net.Listener, err error) {
		err = inside.Do(func() error {
			var config net.ListenConfig
			config.SetMultipathTCP(false) // Go's default would put more of the kernel within the job's reach.
			listener, err = config.Listen(r.ctx, "tcp", address)
			return err
		})
		return listener, err
	}
	if err := r.Serve(listen); err != nil {
		return err
	}
	r.listenInside.Store(&listen)
	return nil
}

// claimAddresses adds each listed address to the sandbox's loopback, so that it can stand in for itself.
func (r *Relay) claimAddresses() error {
	const loopbackIndex = 1 // In every network namespace.
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex, Name: "lo"}}
	for _, address := range r.standIns {
		if address.IsLoopback() {
			continue
		}
		if err := netlink.AddrAdd(loopback, &netlink.Addr{IPNet: single(address), Flags: unix.IFA_F_NODAD}); err != nil {
			return fmt.Errorf("add %s to its loopback: %w", address, err)
		}
	}
	return nil
}

func single(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(address.BitLen(), address.BitLen())}
}
