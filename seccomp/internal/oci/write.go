package oci

import (
	"encoding/json"
	"slices"

	"github.com/hutch/hutch/seccomp/internal/rule"
)

// Marshal returns a file that Parse reads as the same table. It is sorted, so that it changes little between runs.
func Marshal(table rule.Table) ([]byte, error) {
	otherwise := newEntry(rule.New(table.Otherwise))
	f := file{Version: version, DefaultAction: otherwise.Action, DefaultErrnoRet: otherwise.ErrnoRet, Syscalls: []entry{}}
	var narrow []entry
	var broadActions []rule.Action
	for _, name := range table.Names() {
		for _, r := range table.Calls[name] {
			if len(r.When) > 0 {
				narrow = append(narrow, newEntry(r, name))
				continue
			}
			if i := slices.Index(broadActions, r.Action); i >= 0 {
				f.Syscalls[i].Names = append(f.Syscalls[i].Names, name)
			} else {
				broadActions, f.Syscalls = append(broadActions, r.Action), append(f.Syscalls, newEntry(r, name))
			}
			break // Nothing gets past a rule with no condition.
		}
	}
	f.Syscalls = append(f.Syscalls, narrow...)
	return json.Marshal(f)
}

func newEntry(r rule.Rule, names ...string) entry {
	e := entry{Names: names, Action: string(actions[r.Action.Kind])}
	if r.Action.Kind == rule.Deny || r.Action.Kind == rule.Decline {
		e.ErrnoRet = new(uint(r.Action.Errno))
	}
	for _, c := range r.When {
		a := arg{Index: uint(c.Index), Op: operators[c.Op], Value: c.Value}
		if c.Op == rule.Equal {
			a.Value, a.ValueTwo = c.Mask, c.Value
		}
		e.Args = append(e.Args, a)
	}
	return e
}
