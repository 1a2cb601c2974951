// Package rule is the plain form of a profile: for each call, a list of rules of which the first that matches decides.
package rule

import (
	"math"
	"slices"
	"syscall"
)

// Kind is what becomes of a call.
type Kind uint8

const (
	// Deny fails the call and reports it.
	Deny Kind = iota
	// Decline fails the call without a report, as a kernel built without the feature would, so that libraries fall back.
	Decline
	// Allow runs the call.
	Allow
	// Kill ends the calling process.
	Kill
	// Trap sends the caller SIGSYS.
	Trap
)

// Action is a Kind with, for Deny and Decline, the error that the caller gets.
type Action struct {
	Kind  Kind
	Errno syscall.Errno
}

// The usual actions.
var (
	Allowed = Action{Kind: Allow}
	Denied  = Action{Kind: Deny, Errno: syscall.EPERM}
	Absent  = Action{Kind: Decline, Errno: syscall.ENOSYS}
)

// Op compares an argument with a value.
type Op uint8

// Only Equal uses a Condition's Mask.
const (
	Equal Op = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

// Args are a call's register arguments.
type Args = [6]uint64

// Condition is a test of one argument.
type Condition struct {
	Index       uint8
	Op          Op
	Mask, Value uint64
}

// Int tests an argument of C's type int. The kernel ignores the register's upper half, so the test must too.
func Int(index uint8, value uint32) Condition { return Bits(index, math.MaxUint32, uint64(value)) }

// Bits tests some bits of an argument.
func Bits(index uint8, mask, value uint64) Condition {
	return Condition{Index: index, Op: Equal, Mask: mask, Value: value}
}

func (c Condition) holds(args Args) bool {
	switch arg := args[c.Index]; c.Op {
	case Equal:
		return arg&c.Mask == c.Value
	case NotEqual:
		return arg != c.Value
	case Less:
		return arg < c.Value
	case LessOrEqual:
		return arg <= c.Value
	case Greater:
		return arg > c.Value
	case GreaterOrEqual:
		return arg >= c.Value
	}
	return false
}

// Rule applies its Action when all its conditions hold. They are in the order of their arguments, at most one for each.
type Rule struct {
	Action Action
	When   []Condition
}

// New returns the rule that applies action when all the conditions hold.
func New(action Action, when ...Condition) Rule { return Rule{Action: action, When: when} }

// Matches reports whether the rule applies to a call with these arguments.
func (r Rule) Matches(args Args) bool {
	return !slices.ContainsFunc(r.When, func(c Condition) bool { return !c.holds(args) })
}

// Allows reports whether the rule lets a call run.
func (r Rule) Allows() bool { return r.Action.Kind == Allow }

// Equal reports whether two rules say the same.
func (r Rule) Equal(other Rule) bool {
	return r.Action == other.Action && slices.Equal(r.When, other.When)
}
