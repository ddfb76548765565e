package graph

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// UnaryOp is an operation on each element of one value, with a result of the same type.
type UnaryOp elem.UnaryOp

// The UnaryOp values. Each is described at the Graph method of the same name.
const (
	Abs        = UnaryOp(elem.Abs)
	Neg        = UnaryOp(elem.Neg)
	Sin        = UnaryOp(elem.Sin)
	Cos        = UnaryOp(elem.Cos)
	Atan       = UnaryOp(elem.Atan)
	Exp        = UnaryOp(elem.Exp)
	Log        = UnaryOp(elem.Log)
	Sqrt       = UnaryOp(elem.Sqrt)
	Reciprocal = UnaryOp(elem.Reciprocal)
	Sigmoid    = UnaryOp(elem.Sigmoid)
	Tanh       = UnaryOp(elem.Tanh)
	Erf        = UnaryOp(elem.Erf)
	Mish       = UnaryOp(elem.Mish)
	Softplus   = UnaryOp(elem.Softplus)
	Floor      = UnaryOp(elem.Floor)
	Ceil       = UnaryOp(elem.Ceil)
	Round      = UnaryOp(elem.Round)
	Not        = UnaryOp(elem.Not)
)

// UnaryOps returns every UnaryOp.
func UnaryOps() []UnaryOp { return convertAll[UnaryOp](elem.UnaryOps()) }

// Accepts reports whether op is defined on elements of type t.
func (op UnaryOp) Accepts(t dtype.Type) bool { return elem.UnaryOp(op).Accepts(t) }

// String returns the name of op, in lower case.
func (op UnaryOp) String() string { return elem.UnaryOp(op).String() }

func convertAll[To, From ~uint8](ops []From) []To {
	converted := make([]To, len(ops))
	for i, op := range ops {
		converted[i] = To(op)
	}
	return converted
}

// Unary applies op to each element.
func (g *Graph) Unary(op UnaryOp, x Value) Value {
	return g.build1(op.String(), x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Unary(elem.UnaryOp(op), x) })
}

// Abs returns |x|. For the lowest signed integer that wraps to itself.
func (g *Graph) Abs(x Value) Value { return g.Unary(Abs, x) }

// Neg returns -x. Integers wrap.
func (g *Graph) Neg(x Value) Value { return g.Unary(Neg, x) }

// Sin returns the sine of x, in radians.
func (g *Graph) Sin(x Value) Value { return g.Unary(Sin, x) }

// Cos returns the cosine of x, in radians.
func (g *Graph) Cos(x Value) Value { return g.Unary(Cos, x) }

// Atan returns the arctangent of x, in radians.
func (g *Graph) Atan(x Value) Value { return g.Unary(Atan, x) }

// Exp returns e to the power x.
func (g *Graph) Exp(x Value) Value { return g.Unary(Exp, x) }

// Log returns the natural logarithm of x.
func (g *Graph) Log(x Value) Value { return g.Unary(Log, x) }

// Sqrt returns the square root of x.
func (g *Graph) Sqrt(x Value) Value { return g.Unary(Sqrt, x) }

// Reciprocal returns 1/x.
func (g *Graph) Reciprocal(x Value) Value { return g.Unary(Reciprocal, x) }

// Sigmoid returns 1/(1+exp(-x)).
func (g *Graph) Sigmoid(x Value) Value { return g.Unary(Sigmoid, x) }

// Tanh returns the hyperbolic tangent of x.
func (g *Graph) Tanh(x Value) Value { return g.Unary(Tanh, x) }

// Erf returns the error function of x.
func (g *Graph) Erf(x Value) Value { return g.Unary(Erf, x) }

// Mish returns x*tanh(softplus(x)).
func (g *Graph) Mish(x Value) Value { return g.Unary(Mish, x) }

// Softplus returns log(1+exp(x)), without overflow.
func (g *Graph) Softplus(x Value) Value { return g.Unary(Softplus, x) }

// Floor rounds down.
func (g *Graph) Floor(x Value) Value { return g.Unary(Floor, x) }

// Ceil rounds up.
func (g *Graph) Ceil(x Value) Value { return g.Unary(Ceil, x) }

// Round rounds to the nearest whole number, and halves to even.
func (g *Graph) Round(x Value) Value { return g.Unary(Round, x) }

// Not negates bools, and flips the bits of integers.
func (g *Graph) Not(x Value) Value { return g.Unary(Not, x) }

// Relu returns max(x, 0).
func (g *Graph) Relu(x Value) Value { return g.build1("Relu", x, (*ir.Builder).Relu) }

// Clamp returns min(max(x, lo), hi), with the bounds cast to x's type. A NaN stays. Use an infinity for no bound,
// and [Graph.Min] and [Graph.Max] for bounds that are values.
func (g *Graph) Clamp(x Value, lo, hi float64) Value {
	return g.build1("Clamp", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Clamp(x, b.Like(x, lo), b.Like(x, hi)) })
}

// Gelu returns x/2 * (1 + erf(x/sqrt(2))).
func (g *Graph) Gelu(x Value) Value { return g.apply1("Gelu", ir.Gelu, x) }

// Silu returns x * sigmoid(x).
func (g *Graph) Silu(x Value) Value { return g.apply1("Silu", ir.Silu, x) }

// Cast converts values. Between integers it sign-extends or wraps. From a float to an integer it truncates and
// saturates, with NaN as 0. Anything but zero is true. Narrowing a float rounds once, to even.
func (g *Graph) Cast(x Value, to dtype.Type) Value { return g.apply1("Cast", ir.Cast{To: to}, x) }

// BitCast reads the bits of each element as another type of the same width, other than bool.
func (g *Graph) BitCast(x Value, to dtype.Type) Value {
	return g.apply1("BitCast", ir.BitCast{To: to}, x)
}

func (g *Graph) apply1(name string, op ir.Op, x Value) Value {
	return g.build1(name, x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Apply(op, x) })
}
