package cgroup

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

const systemdPatience = 30 * time.Second

func underSystemd() bool { return exists("/run/systemd/system") }

// delegated reports whether systemd has promised to leave a group's inside alone.
func delegated(dir string) bool {
	for _, name := range []string{"trusted.delegate", "user.delegate"} {
		var value [1]byte
		if size, _ := unix.Getxattr(dir, name, value[:]); size == 1 && value[0] == '1' {
			return true
		}
	}
	return false
}

// enterScope has systemd move this process into a new delegated scope, which ends with its last process.
func enterScope() error {
	ctx, cancel := context.WithTimeout(context.Background(), systemdPatience)
	defer cancel()
	connection, err := systemd.NewWithContext(ctx)
	if err != nil {
		return fmt.Errorf("ask systemd for a cgroup: %w", err)
	}
	defer connection.Close()
	properties := []systemd.Property{
		systemd.PropDescription("hutch sandboxes"),
		systemd.PropPids(uint32(os.Getpid())),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		// Each job has its own limit on processes, and an out-of-memory kill in one must not stop the others.
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	outcome := make(chan string, 1)
	if _, err := connection.StartTransientUnitContext(ctx, "hutch-scope-"+rand.Text()[:12]+".scope", "fail", properties, outcome); err != nil {
		return fmt.Errorf("ask systemd for a cgroup: %w", err)
	}
	select {
	case result := <-outcome:
		if result != "done" {
			return fmt.Errorf("systemd could not make a scope for hutch (%s): see its journal", result)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("systemd made no scope for hutch within %v: see its journal", systemdPatience)
	}
}
