package oci

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/strictjson"
	"github.com/hutch/hutch/internal/suggest"
	"github.com/hutch/hutch/seccomp/internal/abi"
	"github.com/hutch/hutch/seccomp/internal/program"
	"github.com/hutch/hutch/seccomp/internal/rule"
)

// highestErrno is the highest that libseccomp accepts.
const highestErrno = 4094

// Parse returns the table that a file describes. base looks up the profile that it extends.
func Parse(saved []byte, base func(name string) (rule.Table, error)) (rule.Table, error) {
	f, err := decode(saved)
	if err != nil {
		return rule.Table{}, err
	}
	under, err := f.under(base)
	if err != nil {
		return rule.Table{}, err
	}
	p := parser{narrow: rule.NewTable(), broad: rule.NewTable()}
	for i, e := range f.Syscalls {
		if err := p.add(e); err != nil {
			return rule.Table{}, fmt.Errorf("syscalls[%d]: %w", i, err)
		}
	}
	listed, err := f.listed()
	if err != nil {
		return rule.Table{}, err
	}
	table := p.narrow.Over(p.broad.Over(under))
	maps.Copy(table.Calls, listed)
	return table, nil
}

// listed returns the rules of the calls in "allow" and "deny", which replace any others that those calls have.
func (f file) listed() (map[string][]rule.Rule, error) {
	allowed, err := realCalls(f.Allow)
	if err != nil {
		return nil, fmt.Errorf("allow: %w", err)
	}
	denied, err := realCalls(f.Deny)
	if err != nil {
		return nil, fmt.Errorf("deny: %w", err)
	}
	rules := map[string][]rule.Rule{}
	for _, name := range allowed {
		rules[name] = []rule.Rule{rule.New(rule.Allowed)}
	}
	for _, name := range denied {
		if slices.ContainsFunc(rules[name], rule.Rule.Allows) {
			return nil, fmt.Errorf(`%s is in both "allow" and "deny": remove one`, name)
		}
		rules[name] = []rule.Rule{rule.New(rule.Denied)}
	}
	return rules, nil
}

func decode(saved []byte) (file, error) {
	var f file
	problem := strictjson.Decode(saved, &f)
	switch {
	case f.Version > version: // First, since a newer file may well have fields that this hutch does not know.
		return f, fmt.Errorf("it has version %d and this hutch reads up to %d: upgrade hutch", f.Version, version)
	case problem != nil:
		return f, errors.New(problem.Message)
	}
	return f, nil
}

// under returns the table that decides what the file's entries do not.
func (f file) under(base func(string) (rule.Table, error)) (rule.Table, error) {
	switch {
	case f.ListenerPath != "":
		return rule.Table{}, errors.New("hutch is the filter's only listener: remove listenerPath")
	case f.Extends != "" && (f.DefaultAction != "" || f.DefaultErrnoRet != nil || f.DefaultErrno != ""):
		return rule.Table{}, errors.New("with extends, the extended profile decides the other calls: remove defaultAction and its errno")
	case f.Extends != "":
		return base(f.Extends)
	case f.DefaultAction == "":
		return rule.Table{}, errors.New(`it needs "extends": "default", or a defaultAction such as "SCMP_ACT_ERRNO"`)
	}
	table := rule.NewTable()
	var err error
	if table.Otherwise, err = parseAction(f.DefaultAction, f.DefaultErrnoRet, f.DefaultErrno); err != nil {
		return rule.Table{}, fmt.Errorf("defaultAction: %w", err)
	}
	if table.Otherwise.Kind == rule.Decline {
		table.Otherwise.Kind = rule.Deny // A call that the author did not think of is the one most worth reporting.
	}
	return table, nil
}

// A parser keeps the rules with conditions apart, since they come before those without wherever they stand in the file.
type parser struct {
	narrow, broad rule.Table
	narrowRules   int
}

func (p *parser) add(e entry) error {
	action, err := parseAction(e.Action, e.ErrnoRet, e.Errno)
	if err != nil {
		return err
	}
	names, err := e.calls()
	if err != nil {
		return err
	}
	alternatives, err := parseArgs(e.Args)
	if err != nil {
		return err
	}
	if applies, err := e.appliesHere(); err != nil || !applies {
		return err
	}
	for _, name := range names {
		if len(alternatives) == 0 && p.broad.Calls[name] == nil {
			p.broad.Add([]string{name}, rule.New(action))
		}
		if p.narrowRules += len(alternatives); p.narrowRules > program.MaxInstructions {
			return program.ErrTooLong
		}
		for _, when := range alternatives {
			p.narrow.Add([]string{name}, withIntArguments(name, rule.New(action, when...))...)
		}
	}
	return nil
}

func (e entry) calls() ([]string, error) {
	names := e.Names
	if e.Name != "" {
		names = append(names, e.Name)
	}
	if names == nil {
		return nil, errors.New(`it has no "names": list the calls that it is for`)
	}
	return realCalls(names)
}

func realCalls(names []string) ([]string, error) {
	for i, name := range names {
		if names[i] = strings.ToLower(strings.TrimSpace(name)); !abi.Real(names[i]) {
			return nil, unknown("system call", name, abi.Calls())
		}
	}
	return names, nil
}

func parseAction(name string, number *uint, errnoName string) (rule.Action, error) {
	switch specs.LinuxSeccompAction(strings.ToUpper(name)) {
	case specs.ActAllow, specs.ActLog:
		return rule.Allowed, nil
	case specs.ActKill, specs.ActKillThread, specs.ActKillProcess: // A process that lost one thread would hang.
		return rule.Action{Kind: rule.Kill}, nil
	case specs.ActTrap:
		return rule.Action{Kind: rule.Trap}, nil
	case specs.ActErrno:
		return parseErrno(number, errnoName)
	case specs.ActNotify, specs.ActTrace:
		return rule.Action{}, fmt.Errorf("%s needs a supervisor other than hutch: use %s, which hutch reports", name, specs.ActErrno)
	case "":
		return rule.Action{}, fmt.Errorf(`it has no "action", such as %q`, specs.ActAllow)
	}
	var known []string
	for _, action := range actions {
		known = append(known, string(action))
	}
	return rule.Action{}, unknown("action", name, known)
}

func parseErrno(number *uint, name string) (rule.Action, error) {
	errno := unix.EPERM
	switch {
	case number != nil && *number > highestErrno:
		return rule.Action{}, fmt.Errorf("errno %d is too high: the highest is %d", *number, highestErrno)
	case number != nil:
		errno = unix.Errno(*number)
	case name != "":
		known := make([]string, unix.EHWPOISON)
		for i := range known {
			known[i] = unix.ErrnoName(unix.Errno(i + 1))
		}
		if errno = unix.Errno(slices.Index(known, strings.ToUpper(name)) + 1); errno == 0 {
			return rule.Action{}, unknown("errno", name, known)
		}
	}
	if slices.Contains([]unix.Errno{0, unix.ENOSYS, unix.EAFNOSUPPORT, unix.EPROTONOSUPPORT}, errno) {
		return rule.Action{Kind: rule.Decline, Errno: errno}, nil
	}
	return rule.Action{Kind: rule.Deny, Errno: errno}, nil
}

func unknown(what, word string, known []string) error {
	known = slices.DeleteFunc(slices.Clone(known), func(name string) bool { return name == "" })
	return fmt.Errorf("unknown %s %.64q: did you mean %q?", what, word, suggest.Nearest(word, known))
}
