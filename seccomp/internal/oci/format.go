// Package oci reads and writes profiles in the format of the OCI runtime specification, with Docker's additions and
// hutch's "extends", "allow" and "deny".
package oci

import (
	"encoding/json"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hutch/hutch/seccomp/internal/rule"
)

// version is that of hutch's additions to the format. Files from elsewhere have none.
const version = 1

type file struct {
	Version         int      `json:"version,omitempty"`
	Comment         string   `json:"comment,omitempty"`
	Extends         string   `json:"extends,omitempty"`
	Allow           []string `json:"allow,omitempty"`
	Deny            []string `json:"deny,omitempty"`
	DefaultAction   string   `json:"defaultAction,omitempty"`
	DefaultErrnoRet *uint    `json:"defaultErrnoRet,omitempty"`
	DefaultErrno    string   `json:"defaultErrno,omitempty"`
	Syscalls        []entry  `json:"syscalls"`
	ListenerPath    string   `json:"listenerPath,omitempty"`

	// These are accepted and have no effect: only the native entry point is ever open, and hutch loads the filter its own way.
	Architectures    json.RawMessage `json:"architectures,omitempty"`
	ArchMap          json.RawMessage `json:"archMap,omitempty"`
	Flags            json.RawMessage `json:"flags,omitempty"`
	ListenerMetadata string          `json:"listenerMetadata,omitempty"`
}

type entry struct {
	Name     string   `json:"name,omitempty"`
	Names    []string `json:"names"`
	Action   string   `json:"action"`
	ErrnoRet *uint    `json:"errnoRet,omitempty"`
	Errno    string   `json:"errno,omitempty"`
	Args     []arg    `json:"args,omitempty"`
	Comment  string   `json:"comment,omitempty"`
	Includes hosts    `json:"includes,omitzero"`
	Excludes hosts    `json:"excludes,omitzero"`
}

type arg = specs.LinuxSeccompArg

// hosts is Docker's way to make an entry depend on where it is loaded.
type hosts struct {
	Arches    []string `json:"arches"`
	Caps      []string `json:"caps"`
	MinKernel string   `json:"minKernel"`
}

// operators holds the name of each comparison. SCMP_CMP_EQ is Equal with every bit in the mask.
var operators = [...]specs.LinuxSeccompOperator{
	rule.Equal: specs.OpMaskedEqual, rule.NotEqual: specs.OpNotEqual,
	rule.Less: specs.OpLessThan, rule.LessOrEqual: specs.OpLessEqual,
	rule.Greater: specs.OpGreaterThan, rule.GreaterOrEqual: specs.OpGreaterEqual,
}

// actions holds the usual name of each kind.
var actions = [...]specs.LinuxSeccompAction{
	rule.Deny: specs.ActErrno, rule.Decline: specs.ActErrno, rule.Allow: specs.ActAllow,
	rule.Kill: specs.ActKillProcess, rule.Trap: specs.ActTrap,
}
