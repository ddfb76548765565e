package ir

import (
	"errors"
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
)

// Host is a Go function that runs between two stages. It is all that can read or make a string: kernels only move
// their codes about. One that has no Fresh sizes works row by row, where its results keep its first operand's first axis.
type Host struct {
	Name string
	// Run gets dense operands, and fails with [Failf]. It must give every result, and be safe for concurrent use.
	Run func(h HostRun, args []array.Array)
	Outcome
}

// A HostRun takes the results of a [Host]. Its methods fail if the run is cancelled or over its limit.
type HostRun interface {
	// Numbers returns the zeroed, dense memory of a result.
	Numbers(result int, dims ...int) array.Array
	Strings(result int, values []string, dims ...int)
	// Spend is called before so many bytes are allocated, and with 0 now and then in long work.
	Spend(bytes int)
}

// Host appends a [Host] node. Fresh lists the symbols in the results that only running can tell.
func (b *Builder) Host(name string, args []*Value, results []Type, fresh []shape.Size, run func(HostRun, []array.Array)) []*Value {
	return b.ApplyAll(Host{name, run, Outcome{results, fresh, serials.Add(1)}}, args...)
}

func (op Host) String() string { return fmt.Sprintf("%s #%d", op.Name, op.serial) }

// Infer implements [Op].
func (op Host) Infer(*Checks, []Type) []Type { return op.Results }

// MapSizes implements [SizedOp].
func (op Host) MapSizes(f func(shape.Size) shape.Size) Op { return Host{op.Name, op.Run, op.mapped(f)} }

// Subgraphs implements [Control].
func (Host) Subgraphs() []*Graph { return nil }

// checkStrings refuses an operation that would compute with the codes of strings.
func checkStrings(op Op, types []Type) {
	for _, t := range types {
		if t.DType == dtype.String && !onlyMoves(op) {
			Failf("%w: %s does not work on strings", errors.ErrUnsupported, Name(op))
		}
	}
}

func onlyMoves(op Op) bool {
	switch op := op.(type) {
	case Input, Control, Concat, Gather, Pad, Select:
		return true
	case Scatter:
		return op.Combine == 0
	}
	return IsView(op)
}
