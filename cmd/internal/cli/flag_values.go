package cli

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hutch/hutch/runtime/job"
)

// SizeFlag is a flag such as --memory 256m.
func SizeFlag(target *job.Size) pflag.Value { return textFlag[job.Size]{target, target, "size"} }

// DurationFlag is a flag such as --timeout 90, 1m30s, 7d or none.
func DurationFlag(target *job.Duration) pflag.Value {
	return textFlag[job.Duration]{target, target, "duration"}
}

type textFlag[T job.Size | job.Duration] struct {
	value  *T
	parser encoding.TextUnmarshaler
	kind   string
}

func (f textFlag[T]) Type() string          { return f.kind }
func (f textFlag[T]) Set(text string) error { return f.parser.UnmarshalText([]byte(text)) }

func (f textFlag[T]) String() string {
	if *f.value == 0 {
		return ""
	}
	return fmt.Sprint(*f.value)
}

// LimitFlag makes a size or a duration refuse zero, which a Job would take for "the default".
func LimitFlag(value pflag.Value) pflag.Value { return nonZeroFlag{value} }

type nonZeroFlag struct{ pflag.Value }

func (f nonZeroFlag) Set(text string) error {
	if err := f.Value.Set(text); err != nil || f.String() != "" {
		return err
	}
	if f.Type() == "duration" {
		return errors.New(`it must be more than 0; write "none" for no limit`)
	}
	return errors.New("it must be more than 0")
}

// PositiveFlag is a count or a share above 0.
func PositiveFlag[T int | float64](target *T) pflag.Value { return positiveFlag[T]{target} }

type positiveFlag[T int | float64] struct{ value *T }

func (f positiveFlag[T]) Type() string   { return "number" }
func (f positiveFlag[T]) String() string { return fmt.Sprint(*f.value) }

func (f positiveFlag[T]) Set(text string) error {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number <= 0 || math.IsNaN(number) {
		return errors.New("it must be a number above 0")
	}
	if float64(T(number)) != number {
		return errors.New("it must be a whole number")
	}
	*f.value = T(number)
	return nil
}

func flagNames(cmd *cobra.Command) []string {
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// SessionFlag refuses an empty id, as from a variable that was never set, which would mean a fresh sandbox.
func SessionFlag(id *string) pflag.Value { return sessionFlag{id} }

type sessionFlag struct{ id *string }

func (f sessionFlag) Type() string   { return "ID" }
func (f sessionFlag) String() string { return *f.id }

func (f sessionFlag) Set(id string) error {
	if *f.id = id; id == "" {
		return errors.New(`it must be an id that "hutch session create" printed`)
	}
	return nil
}
