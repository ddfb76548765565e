package graph

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// BinaryOp is an operation on the elements of two values of one type, which are broadcast together.
type BinaryOp elem.BinaryOp

// The BinaryOp values. Each is described at the Graph method of the same name.
const (
	Add          = BinaryOp(elem.Add)
	Sub          = BinaryOp(elem.Sub)
	Mul          = BinaryOp(elem.Mul)
	Div          = BinaryOp(elem.Div)
	Rem          = BinaryOp(elem.Rem)
	Mod          = BinaryOp(elem.Mod)
	Min          = BinaryOp(elem.Min)
	Max          = BinaryOp(elem.Max)
	Pow          = BinaryOp(elem.Pow)
	And          = BinaryOp(elem.And)
	Or           = BinaryOp(elem.Or)
	Xor          = BinaryOp(elem.Xor)
	Equal        = BinaryOp(elem.Equal)
	NotEqual     = BinaryOp(elem.NotEqual)
	Less         = BinaryOp(elem.Less)
	LessEqual    = BinaryOp(elem.LessEqual)
	Greater      = BinaryOp(elem.Greater)
	GreaterEqual = BinaryOp(elem.GreaterEqual)
)

// BinaryOps returns every BinaryOp.
func BinaryOps() []BinaryOp { return convertAll[BinaryOp](elem.BinaryOps()) }

// Accepts reports whether op is defined on elements of type t.
func (op BinaryOp) Accepts(t dtype.Type) bool { return elem.BinaryOp(op).Accepts(t) }

// String returns the name of op, in lower case.
func (op BinaryOp) String() string { return elem.BinaryOp(op).String() }

// Binary applies op to each pair of elements.
func (g *Graph) Binary(op BinaryOp, x, y Value) Value {
	return g.build(op.String(), []Value{x, y}, func(b *ir.Builder, args []*ir.Value) *ir.Value {
		return b.Binary(elem.BinaryOp(op), args[0], args[1])
	})
}

// Add returns x + y. Integer arithmetic wraps, here and in every operation.
func (g *Graph) Add(x, y Value) Value { return g.Binary(Add, x, y) }

// Sub returns x - y.
func (g *Graph) Sub(x, y Value) Value { return g.Binary(Sub, x, y) }

// Mul returns x * y.
func (g *Graph) Mul(x, y Value) Value { return g.Binary(Mul, x, y) }

// Div returns x / y. For integers it truncates, and a y of 0 fails the run.
func (g *Graph) Div(x, y Value) Value { return g.Binary(Div, x, y) }

// Rem returns the remainder with the sign of x, as Go's % does.
func (g *Graph) Rem(x, y Value) Value { return g.Binary(Rem, x, y) }

// Mod returns the remainder with the sign of y, as Python's % does.
func (g *Graph) Mod(x, y Value) Value { return g.Binary(Mod, x, y) }

// Min returns the smaller operand, or NaN if either is NaN.
func (g *Graph) Min(x, y Value) Value { return g.Binary(Min, x, y) }

// Max returns the larger operand, or NaN if either is NaN.
func (g *Graph) Max(x, y Value) Value { return g.Binary(Max, x, y) }

// Pow returns x to the power y. For integers, a negative power gives 0 unless x is 1 or -1.
func (g *Graph) Pow(x, y Value) Value { return g.Binary(Pow, x, y) }

// And is logical on bools and bitwise on integers.
func (g *Graph) And(x, y Value) Value { return g.Binary(And, x, y) }

// Or is logical on bools and bitwise on integers.
func (g *Graph) Or(x, y Value) Value { return g.Binary(Or, x, y) }

// Xor is logical on bools and bitwise on integers.
func (g *Graph) Xor(x, y Value) Value { return g.Binary(Xor, x, y) }

// Equal returns the bools x == y.
func (g *Graph) Equal(x, y Value) Value { return g.Binary(Equal, x, y) }

// NotEqual returns the bools x != y.
func (g *Graph) NotEqual(x, y Value) Value { return g.Binary(NotEqual, x, y) }

// Less returns the bools x < y.
func (g *Graph) Less(x, y Value) Value { return g.Binary(Less, x, y) }

// LessEqual returns the bools x <= y.
func (g *Graph) LessEqual(x, y Value) Value { return g.Binary(LessEqual, x, y) }

// Greater returns the bools x > y.
func (g *Graph) Greater(x, y Value) Value { return g.Binary(Greater, x, y) }

// GreaterEqual returns the bools x >= y.
func (g *Graph) GreaterEqual(x, y Value) Value { return g.Binary(GreaterEqual, x, y) }

// Select returns x where the bool condition is true, and y elsewhere. All three are broadcast together.
func (g *Graph) Select(condition, x, y Value) Value {
	return g.build("Select", []Value{condition, x, y}, func(b *ir.Builder, args []*ir.Value) *ir.Value {
		return b.Select(args[0], args[1], args[2])
	})
}
