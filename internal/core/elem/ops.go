// Package elem defines what each operation does to single elements, as plain Go loops for every element type.
// The reference evaluator is built on these loops, and other backends fall back on them.
package elem

import (
	"fmt"

	"github.com/kn/kn/dtype"
)

// A domain is the set of element types that an operation accepts.
type domain uint8

const (
	bools domain = 1 << iota
	ints
	floats
	numbers  = ints | floats
	anything = bools | numbers
)

func (d domain) has(t dtype.Type) bool {
	return d&bools != 0 && t == dtype.Bool || d&ints != 0 && t.IsInt() || d&floats != 0 && t.IsFloat()
}

type opInfo struct {
	name   string
	domain domain
}

func lookUp[Op ~uint8](table []opInfo, op Op) opInfo {
	if int(op) >= len(table) || op == 0 {
		return opInfo{name: fmt.Sprintf("invalid(%d)", uint8(op))}
	}
	return table[op]
}

func enumerate[Op ~uint8](table []opInfo) []Op {
	ops := make([]Op, len(table)-1)
	for i := range ops {
		ops[i] = Op(i + 1)
	}
	return ops
}

// UnaryOp is an operation on one element, with a result of the same type.
type UnaryOp uint8

// The unary operations. Package graph exports their numbers, so new ones go at the end.
const (
	Abs UnaryOp = iota + 1
	Neg
	Sin
	Cos
	Atan
	Exp
	Log
	Sqrt
	Reciprocal
	Sigmoid
	Tanh
	Erf
	Mish
	Softplus
	Floor
	Ceil
	Round
	Not
)

var unaryOps = []opInfo{
	Abs: {"abs", numbers}, Neg: {"neg", numbers}, Sin: {"sin", floats}, Cos: {"cos", floats}, Exp: {"exp", floats},
	Log: {"log", floats}, Sqrt: {"sqrt", floats}, Reciprocal: {"reciprocal", floats}, Sigmoid: {"sigmoid", floats},
	Tanh: {"tanh", floats}, Erf: {"erf", floats}, Mish: {"mish", floats}, Softplus: {"softplus", floats},
	Floor: {"floor", floats}, Ceil: {"ceil", floats}, Round: {"round", floats}, Not: {"not", bools | ints},
	Atan: {"atan", floats},
}

// UnaryOps returns every UnaryOp.
func UnaryOps() []UnaryOp { return enumerate[UnaryOp](unaryOps) }

func (op UnaryOp) String() string { return lookUp(unaryOps, op).name }

// Accepts reports whether op is defined on elements of type t.
func (op UnaryOp) Accepts(t dtype.Type) bool { return lookUp(unaryOps, op).domain.has(t) }

// BinaryOp is an operation on two elements of one type.
type BinaryOp uint8

// The binary operations. Package graph exports their numbers, so new ones go at the end.
const (
	Add BinaryOp = iota + 1
	Sub
	Mul
	Div
	Rem
	Mod
	Min
	Max
	Pow
	And
	Or
	Xor
	Equal
	NotEqual
	Less
	LessEqual
	Greater
	GreaterEqual
)

var binaryOps = []opInfo{
	Add: {"add", numbers}, Sub: {"sub", numbers}, Mul: {"mul", numbers}, Div: {"div", numbers}, Rem: {"rem", numbers},
	Mod: {"mod", numbers}, Min: {"min", numbers}, Max: {"max", numbers}, Pow: {"pow", numbers},
	And: {"and", bools | ints}, Or: {"or", bools | ints}, Xor: {"xor", bools | ints},
	Equal: {"equal", anything}, NotEqual: {"not_equal", anything}, Less: {"less", numbers},
	LessEqual: {"less_equal", numbers}, Greater: {"greater", numbers}, GreaterEqual: {"greater_equal", numbers},
}

// BinaryOps returns every BinaryOp.
func BinaryOps() []BinaryOp { return enumerate[BinaryOp](binaryOps) }

func (op BinaryOp) String() string { return lookUp(binaryOps, op).name }

// Accepts reports whether op is defined on elements of type t.
func (op BinaryOp) Accepts(t dtype.Type) bool { return lookUp(binaryOps, op).domain.has(t) }

// IsComparison reports whether the result is a bool, rather than of the operands' type.
func (op BinaryOp) IsComparison() bool { return op >= Equal && op <= GreaterEqual }

// ReduceOp is a way to combine many elements into one.
type ReduceOp uint8

// The reductions. Package graph exports their numbers, so new ones go at the end.
const (
	ReduceSum ReduceOp = iota + 1
	ReduceMean
	ReduceProd
	ReduceMin
	ReduceMax
	ArgMin
	ArgMax
)

var reduceOps = []opInfo{
	ReduceSum: {"sum", numbers}, ReduceMean: {"mean", numbers}, ReduceProd: {"prod", numbers},
	ReduceMin: {"min", anything}, ReduceMax: {"max", anything}, ArgMin: {"argmin", anything}, ArgMax: {"argmax", anything},
}

// ReduceOps returns every ReduceOp.
func ReduceOps() []ReduceOp { return enumerate[ReduceOp](reduceOps) }

func (op ReduceOp) String() string { return lookUp(reduceOps, op).name }

// Accepts reports whether op is defined on elements of type t.
func (op ReduceOp) Accepts(t dtype.Type) bool { return lookUp(reduceOps, op).domain.has(t) }

// IsIndex reports whether the result is an i64 position, rather than of the operand's type.
func (op ReduceOp) IsIndex() bool { return op == ArgMin || op == ArgMax }
