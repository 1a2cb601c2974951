package cgroup

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

const (
	// slice holds every scope, and so lets an operator limit all sandboxes together.
	slice           = "hutch.slice"
	systemdManager  = "org.freedesktop.systemd1.Manager"
	systemdPatience = 30 * time.Second
)

type property struct {
	Name  string
	Value dbus.Variant
}

// delegated reports whether systemd has promised to leave a group's inside alone, and to this user.
func delegated(dir string) bool {
	for _, name := range []string{"trusted.delegate", "user.delegate"} {
		var value [1]byte
		if size, _ := unix.Getxattr(dir, name, value[:]); size == 1 && value[0] == '1' {
			return unix.Access(dir+"/cgroup.subtree_control", unix.W_OK) == nil
		}
	}
	return false
}

// enterScope has systemd move this process from its group into a new delegated scope, which ends with its last process.
func enterScope(from string) error {
	ctx, cancel := context.WithTimeout(context.Background(), systemdPatience)
	defer cancel()
	connection, err := dialSystemd(ctx)
	if err != nil {
		return noManager(err)
	}
	defer connection.Close()
	signals := make(chan *dbus.Signal, 64)
	connection.Signal(signals)

	name := "hutch-scope-" + rand.Text()[:12] + ".scope"
	properties := append(inheritedLimits(from),
		property{"Description", dbus.MakeVariant("hutch sandboxes")},
		property{"Slice", dbus.MakeVariant(slice)},
		property{"PIDs", dbus.MakeVariant([]uint32{uint32(os.Getpid())})},
		property{"Delegate", dbus.MakeVariant(true)},
		property{"CollectMode", dbus.MakeVariant("inactive-or-failed")},
	)
	var noMoreUnits []struct {
		Name       string
		Properties []property
	}
	manager := connection.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1")
	if err := manager.CallWithContext(ctx, systemdManager+".StartTransientUnit", 0, name, "fail", properties, noMoreUnits).Err; err != nil {
		return noScope(err.Error())
	}
	// The context closes the connection, and that the channel.
	for signal := range signals {
		if signal.Name == systemdManager+".JobRemoved" && len(signal.Body) == 4 && signal.Body[2] == name {
			if signal.Body[3] != "done" {
				return noScope(fmt.Sprint(signal.Body[3]))
			}
			return nil
		}
	}
	return noScope("no answer")
}

// dialSystemd uses the manager's own socket, which needs no bus daemon and sends signals unasked.
func dialSystemd(ctx context.Context) (*dbus.Conn, error) {
	dir := "/run"
	if host.Rootless() {
		// su and sudo leave the variable unset, or set to another user's folder.
		dir = fmt.Sprint("/run/user/", host.UID())
		if !exists(dir) {
			dir = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), dir)
		}
	}
	connection, err := dbus.Dial("unix:path="+dbus.EscapeBusAddressValue(dir+"/systemd/private"), dbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	// systemd knows an ordinary user by their real uid, not by the 0 that they have in here.
	if err := connection.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(host.UID()))}); err != nil {
		_ = connection.Close()
		return nil, err
	}
	return connection, nil
}

// inheritedLimits are the tightest limits on a group and those around it, which a scope would otherwise escape.
func inheritedLimits(dir string) []property {
	const none = math.MaxUint64
	tighten := func(limit *uint64, value int64) {
		if value > 0 {
			*limit = min(*limit, uint64(value))
		}
	}
	var memory, tasks, cpu uint64 = none, none, none
	for ; strings.HasPrefix(dir, mountPoint); dir = filepath.Dir(dir) {
		tighten(&memory, number(readFile(dir+"/memory.max")))
		tighten(&tasks, number(readFile(dir+"/pids.max")))
		if quota, period, found := strings.Cut(readFile(dir+"/cpu.max"), " "); found {
			tighten(&cpu, number(quota)*time.Second.Microseconds()/number(period))
		}
	}
	return []property{
		{"MemoryMax", dbus.MakeVariant(memory)}, {"TasksMax", dbus.MakeVariant(tasks)}, {"CPUQuotaPerSecUSec", dbus.MakeVariant(cpu)},
	}
}

func noManager(cause error) error {
	if !host.Rootless() {
		return noScope(cause.Error())
	}
	return &host.Unfit{
		Problem: fmt.Sprintf("your own systemd, which gives hutch its cgroups, is not running (%v)", cause),
		Remedy:  fmt.Sprintf(`run "sudo loginctl enable-linger %s", or start hutch from a service with Delegate=yes`, host.UserName()),
	}
}

func noScope(cause string) error {
	return &host.Unfit{
		Problem: fmt.Sprintf("systemd made no scope for hutch (%s)", cause),
		Remedy:  `see "journalctl -e", or start hutch from a service with Delegate=yes`,
	}
}
