package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/dirfd"
	"github.com/hutch/hutch/internal/host"
)

// ledgerWidth is fixed so that an update overwrites the number in place, which works on a full disk too.
const ledgerWidth = 20

// bootID follows the number. The ledger is never synced, so one from before a reboot may be out of date.
var bootID = sync.OnceValue(func() string { return host.Sysctl("kernel.random.boot_id") })

// charge is what a file counts against the quota: whole blocks, so that a great many tiny files fill it too.
func charge(size int64) int64 {
	return max(1, (size+dirfd.BlockSize-1)/dirfd.BlockSize) * dirfd.BlockSize
}

// Quota returns the number of bytes that the workspace may hold, its quarantine included.
func (w *Workspace) Quota() int64 { return cmp.Or(w.settings.Quota, defaultQuota) }

// SetQuota changes the quota for good. Files that are past it stay.
func (w *Workspace) SetQuota(bytes int64) error {
	if bytes < 1 {
		return errors.New("a quota must be more than 0 bytes")
	}
	if err := w.create(); err != nil {
		return err
	}
	return w.locked(func(*int64) error {
		// Another process may have raised the format.
		if err := w.readSettings(); err != nil {
			return err
		}
		return w.writeSettings(settings{Version: formatVersion, Quota: bytes, Prefixes: w.settings.Prefixes})
	})
}

// Used returns how much of the quota is taken.
func (w *Workspace) Used() (bytes int64, err error) {
	if !w.exists() {
		return 0, nil
	}
	err = w.locked(func(used *int64) error {
		bytes = *used
		return nil
	})
	return bytes, err
}

var errQuota = errors.New("at its quota")

func (w *Workspace) errFull() error {
	return fmt.Errorf("workspace %q is %w of %s: make room with \"hutch workspace prune\", or raise it with \"hutch workspace quota\"",
		w.name, errQuota, units.BytesSize(float64(w.Quota())))
}

// locked runs change alone among all processes. It must keep used, the bytes that the workspace holds, up to date.
// The ledger is blank meanwhile, so after a kill or a failure, as after a reboot, the next process counts the files again.
func (w *Workspace) locked(change func(used *int64) error) error {
	ledger, err := os.OpenFile(w.path(ledgerFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer ledger.Close()
	if err := flock(ledger, unix.LOCK_EX); err != nil {
		return err
	}
	text := make([]byte, ledgerWidth+len(bootID()))
	n, _ := ledger.ReadAt(text, 0) // What is short or unreadable is no number.
	number, current := strings.CutSuffix(string(text[:n]), bootID())
	used, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil || used < 0 || !current {
		if _, used, err = w.recount(); err != nil {
			return err
		}
	}
	// A ledger that cannot be written must not stand in the way of making room.
	if _, err := ledger.WriteAt(fmt.Appendf(nil, "%*s", ledgerWidth, ""), 0); err != nil {
		return errors.Join(ledger.Truncate(0), change(&used))
	}
	if err := change(&used); err != nil {
		return err
	}
	_, _ = ledger.WriteAt(fmt.Appendf(nil, "%*d%s", ledgerWidth, used, bootID()), 0) // If it stays blank, it is counted again.
	return nil
}

// charged returns what the entry counts against the quota as a whole file: 0 if it is not there as one.
func (w *Workspace) charged(e Entry) int64 {
	var stat unix.Stat_t
	if unix.Lstat(w.path(e.place()), &stat) != nil {
		return 0
	}
	return charge(stat.Size)
}

func flock(file *os.File, how int) error {
	for {
		if err := unix.Flock(int(file.Fd()), how); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}
