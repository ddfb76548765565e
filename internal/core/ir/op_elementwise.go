package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// An Elementwise operation makes each element of its one result from the elements at that position in its operands,
// which all have the result's shape. Its Go type is comparable.
type Elementwise interface {
	Op
	elementwise()
}

func (Unary) elementwise()      {}
func (Binary) elementwise()     {}
func (Select) elementwise()     {}
func (Cast) elementwise()       {}
func (BitCast) elementwise()    {}
func (Activation) elementwise() {}
func (Literal) elementwise()    {}

// Unary applies Op to each element.
type Unary struct{ Op elem.UnaryOp }

func (op Unary) String() string { return op.Op.String() }

// Infer implements [Op].
func (op Unary) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	definedOn(op.Op.Accepts(args[0].DType), args[0].DType)
	return args
}

// Binary applies Op to each pair of elements.
type Binary struct{ Op elem.BinaryOp }

func (op Binary) String() string { return op.Op.String() }

// Infer implements [Op].
func (op Binary) Infer(_ *Checks, args []Type) []Type {
	arity(args, 2)
	sameDType(args...)
	sameShape(args...)
	definedOn(op.Op.Accepts(args[0].DType), args[0].DType)
	if op.Op.IsComparison() {
		return []Type{{dtype.Bool, args[0].Shape}}
	}
	return args[:1]
}

// Select takes its second operand where the first is true, and its third elsewhere.
type Select struct{}

func (Select) String() string { return "select" }

// Infer implements [Op].
func (Select) Infer(_ *Checks, args []Type) []Type {
	arity(args, 3)
	if args[0].DType != dtype.Bool {
		Failf("the condition must be bool, not %v", args[0].DType)
	}
	sameDType(args[1:]...)
	sameShape(args...)
	return args[1:2]
}

// Cast converts values, by the rules of [elem.Cast].
type Cast struct {
	To dtype.Type
	// Loose marks a cast to f16 or bf16 that no model asked for, and that only gives a result its stated type.
	// Arithmetic that follows may read the value as it was before.
	Loose bool
}

func (op Cast) String() string { return fmt.Sprint("cast ", op.To) }

// Infer implements [Op].
func (op Cast) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	return []Type{{op.To, args[0].Shape}}
}

// BitCast reads the same bits as another type of the same width.
type BitCast struct{ To dtype.Type }

func (op BitCast) String() string { return fmt.Sprint("bitcast ", op.To) }

// Infer implements [Op].
func (op BitCast) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	from := args[0].DType
	if from.Size() != op.To.Size() {
		Failf("%v and %v differ in width", from, op.To)
	}
	if op.To == dtype.Bool && from != dtype.Bool {
		Failf("most bit patterns are not a bool; use a value cast")
	}
	return []Type{{op.To, args[0].Shape}}
}

// MayFault reports whether a node can fail a run because of the data that it is given.
func (n *Node) MayFault() bool {
	switch op := n.Op.(type) {
	case Binary:
		return elem.Divides(op.Op, n.Args[0].DType)
	case Gather, Scatter, SparseMatMul:
		return true
	}
	return false
}
