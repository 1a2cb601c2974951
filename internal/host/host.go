// Package host holds the few facts about this host and process that every layer must agree on.
package host

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
)

// IDCount is the least number of user and group ids that a sandbox has.
const IDCount = 65536

// OuterUIDVariable holds the user's real uid once hutch has entered a user namespace of its own, where it is uid 0.
const OuterUIDVariable = "_HUTCH_OUTER_UID"

// rootIDBase lies above the ranges that useradd and systemd hand out. The ids in common use stay below 2^31.
const rootIDBase = 2_000_000_000

// UID is the user who started hutch, as the host knows them.
var UID = sync.OnceValue(func() int {
	if uid, err := strconv.Atoi(os.Getenv(OuterUIDVariable)); err == nil {
		return uid
	}
	return os.Geteuid()
})

// UserName is the name of that user, or else their number.
func UserName() string {
	if account, err := user.LookupId(strconv.Itoa(UID())); err == nil {
		return account.Username
	}
	return strconv.Itoa(UID())
}

// Rootless reports whether an ordinary user started hutch.
func Rootless() bool { return UID() != 0 }

// SandboxIDBase is the id, as hutch sees it, of a sandbox's root. Files in an upper dir are shifted by it.
func SandboxIDBase() int {
	if Rootless() {
		return 1 // 0 is the user, and their subordinate ids follow.
	}
	return rootIDBase
}

// SandboxIDCount is how many ids a sandbox has. Root has enough for the owners in archives from large directories.
func SandboxIDCount() int {
	if Rootless() {
		return IDCount
	}
	return rootIDBase
}

// LayerIDBase is the shift of owners in unpacked layers. Root needs none, since it can make idmapped mounts.
func LayerIDBase() int {
	if Rootless() {
		return SandboxIDBase()
	}
	return 0
}

// OverlayXattrPrefix starts the names of overlayfs's own attributes. A job can set those with the other prefix.
func OverlayXattrPrefix() string {
	if Rootless() {
		return "user.overlay."
	}
	return "trusted.overlay."
}

// Home returns the absolute path of the state directory: chosen, else $HUTCH_HOME, else the user's default.
func Home(chosen string) (string, error) {
	if chosen == "" {
		chosen = os.Getenv("HUTCH_HOME")
	}
	if chosen != "" {
		return filepath.Abs(chosen)
	}
	if !Rootless() {
		return "/var/lib/hutch", nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "hutch"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("hutch has no place for its state: set $HUTCH_HOME or $HOME")
	}
	return filepath.Join(home, ".local", "state", "hutch"), nil
}
