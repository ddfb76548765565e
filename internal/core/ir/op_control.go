package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
)

// A Control operation decides, from data, what runs next or with which sizes. No backend sees one: package exec
// splits the graph there.
type Control interface {
	SizedOp
	// Defines returns the symbols to which the operation gives values. Each is by itself a size of a result.
	Defines() []shape.Size
	// Subgraphs returns the graphs that the operation runs. They see every symbol that is bound around them.
	Subgraphs() []*Graph
}

// Bind gives Symbol the value of its operand, an i64 scalar. A value that no symbol can have is a fault.
// The result only carries the symbol: its elements do not exist, and no node may read it.
type Bind struct {
	Symbol shape.Size
	// IsGuard makes later branches and loops wait for the checks on the symbol. Where those fail, a loop may never end.
	IsGuard bool
}

func (op Bind) String() string { return fmt.Sprint("bind ", op.Symbol) }

// Infer implements [Op].
func (op Bind) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	isScalar("a size", args[0], dtype.I64)
	return []Type{{dtype.Bool, shape.Shape{op.Symbol}}}
}

// MapSizes implements [SizedOp].
func (op Bind) MapSizes(f func(shape.Size) shape.Size) Op { return Bind{f(op.Symbol), op.IsGuard} }

// Defines implements [Control].
func (op Bind) Defines() []shape.Size { return []shape.Size{op.Symbol} }

// Subgraphs implements [Control].
func (Bind) Subgraphs() []*Graph { return nil }

func isScalar(what string, t Type, want dtype.Type) {
	if t.DType != want || t.Rank() != 0 {
		Failf("%s must be %v[], not %v", what, want, t)
	}
}

// Outcome describes the results of an [If] or a [Loop].
type Outcome struct {
	Results []Type
	// Fresh lists the symbols that stand for those sizes of the results which only running can tell.
	Fresh []shape.Size

	serial uint64 // keeps the text of operations apart whose subgraphs differ
}

// Defines implements [Control].
func (o Outcome) Defines() []shape.Size { return o.Fresh }

func (o Outcome) mapped(f func(shape.Size) shape.Size) Outcome {
	results := make([]Type, len(o.Results))
	for i, t := range o.Results {
		results[i] = Type{t.DType, mapSizes(t.Shape, f)}
	}
	return Outcome{results, mapSizes(o.Fresh, f), serials.Add(1)}
}

// fits fails unless the types are the same, apart from where want has one of the free symbols.
func fits(what string, got, want []Type, free []shape.Size) {
	sameSize := func(got, want shape.Size) bool { return got == want || slices.Contains(free, want) }
	sameType := func(got, want Type) bool {
		return got.DType == want.DType && slices.EqualFunc(got.Shape, want.Shape, sameSize)
	}
	if !slices.EqualFunc(got, want, sameType) {
		Failf("%s are %v, but must be %v", what, got, want)
	}
}

func portTypes(ports []Port) []Type {
	types := make([]Type, len(ports))
	for i, p := range ports {
		types[i] = p.Value.Type
	}
	return types
}

// If runs Then or Else, as its first operand says. The other operands are the inputs of either.
type If struct {
	Then, Else *Graph
	Outcome
}

func (op If) String() string { return fmt.Sprintf("if #%d", op.serial) }

// Infer implements [Op].
func (op If) Infer(_ *Checks, args []Type) []Type {
	isScalar("the condition", args[0], dtype.Bool)
	for _, branch := range op.Subgraphs() {
		fits("the operands of a branch", args[1:], portTypes(branch.Inputs), nil)
		fits("the results of a branch", portTypes(branch.Outputs), op.Results, op.Fresh)
	}
	return op.Results
}

// MapSizes implements [SizedOp].
func (op If) MapSizes(f func(shape.Size) shape.Size) Op {
	return If{op.Then.mapSizes(f), op.Else.mapSizes(f), op.mapped(f)}
}

// Subgraphs implements [Control].
func (op If) Subgraphs() []*Graph { return []*Graph{op.Then, op.Else} }

// Loop runs Body for each index below Trips.
//
// Its operands are the Carried values, the Scanned values, and then any others that the body reads. The body takes
// the index as an i64 scalar, the carried values, each scanned value at that index of its first axis, and the others.
// It returns the next carried values, and then values to be stacked by index along a new first axis. The results are
// the last carried values and the stacks.
type Loop struct {
	Body             *Graph
	Trips            shape.Size
	Carried, Scanned int
	// While ends the loop early, as soon as the first carried value, a bool scalar, is false.
	While bool
	// Reverse takes the indices from the last to the first. It excludes While.
	Reverse bool
	// Varying lists the symbols that stand, in the body, for sizes of carried values that change between trips.
	Varying []shape.Size
	Outcome
}

func (op Loop) String() string {
	return fmt.Sprintf("loop #%d trips=%v carried=%d scanned=%d while=%t reverse=%t",
		op.serial, op.Trips, op.Carried, op.Scanned, op.While, op.Reverse)
}

// Infer implements [Op].
func (op Loop) Infer(c *Checks, args []Type) []Type {
	c.Require("the number of trips", op.Trips, IsAtLeast, zero)
	if op.While {
		isScalar("the condition", args[0], dtype.Bool)
		if op.Reverse {
			Failf("a loop that may end early cannot run in reverse")
		}
	}
	given := slices.Concat([]Type{{DType: dtype.I64}}, args)
	for i := op.Carried; i < op.Carried+op.Scanned; i++ {
		minRank(args[i], 1)
		c.Require("the length of a scanned value", args[i].Shape[0], IsEqual, op.Trips)
		given[1+i].Shape = args[i].Shape[1:]
	}
	params, outputs := portTypes(op.Body.Inputs), portTypes(op.Body.Outputs)
	fits("the operands of the body", given, params, op.Varying)
	fits("the values carried by the body", outputs[:op.Carried], params[1:1+op.Carried], op.Varying)
	for i := op.Carried; i < len(outputs); i++ {
		outputs[i].Shape = slices.Concat(shape.Shape{op.Trips}, outputs[i].Shape)
	}
	fits("the results of the body", outputs, op.Results, op.Fresh)
	return op.Results
}

// MapSizes implements [SizedOp].
func (op Loop) MapSizes(f func(shape.Size) shape.Size) Op {
	op.Body, op.Trips, op.Varying, op.Outcome = op.Body.mapSizes(f), f(op.Trips), mapSizes(op.Varying, f), op.mapped(f)
	return op
}

// Subgraphs implements [Control].
func (op Loop) Subgraphs() []*Graph { return []*Graph{op.Body} }
