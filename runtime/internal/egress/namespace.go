package egress

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// ServeIn starts relaying for the network namespace netns, whose loopback must be up, and returns at once.
// The caller may close netns afterwards, and must close the Relay even after an error.
func (r *Relay) ServeIn(netns *os.File) error {
	fd, err := unix.FcntlInt(netns.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("keep the sandbox's network namespace: %w", err)
	}
	inside := namespace{os.NewFile(uintptr(fd), netns.Name())}
	r.own(inside.file)

	if err := inside.do(r.claimAddresses); err != nil {
		return fmt.Errorf("prepare the sandbox's network for allow_hosts: %w", err)
	}
	listen := func(address string) (listener net.Listener, err error) {
		err = inside.do(func() error {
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

type namespace struct{ file *os.File }

// do runs f inside the namespace. A socket stays in the namespace in which it was made, whichever thread uses it later.
func (n namespace) do(f func() error) error {
	done := make(chan error, 1)
	go func() {
		// Never unlocked, so the thread ends here: without root it could not return to the host's namespace.
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end, and is what /proc/self shows. While it is held here, another must be chosen.
			defer runtime.UnlockOSThread()
			done <- n.do(f)
			return
		}
		err := n.enter()
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// enter holds the descriptor during the call, so that closing the Relay cannot make its number mean another namespace.
func (n namespace) enter() error {
	raw, err := n.file.SyscallConn()
	if err != nil {
		return err
	}
	var entered error
	if err := raw.Control(func(fd uintptr) { entered = unix.Setns(int(fd), unix.CLONE_NEWNET) }); err != nil {
		return err
	}
	return os.NewSyscallError("setns", entered)
}
