package passes

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// identity applies the algebraic identities that hold for every value, NaN and -0 included.
func (s simplifier) identity(n *ir.Node) *ir.Value {
	x := n.Args[0]
	switch op := n.Op.(type) {
	case ir.Unary:
		if inner, _ := opOf[ir.Unary](x); inner == op && (op.Op == elem.Neg || op.Op == elem.Not) {
			return x.Node.Args[0]
		}
	case ir.Binary:
		return s.withUniform(op.Op, x, n.Args[1])
	case ir.Select:
		if condition, ok := x.Uniform(); ok {
			return n.Args[2-condition.Int()]
		}
	case ir.Cast:
		if op.To == x.DType && (op.Loose || isRounded(x)) {
			return x
		}
		if inner, ok := opOf[ir.Cast](x); ok && (inner.Loose || !isHalf(x) || isRounded(x.Node.Args[0])) &&
			castsMerge(x.Node.Args[0].DType, x.DType, op.To) {
			return s.apply(op, x.Node.Args[0])
		}
	case ir.BitCast:
		if op.To == x.DType {
			return x
		}
	}
	return nil
}

// isRounded reports whether v is sure to hold no more bits than its type has.
func isRounded(v *ir.Value) bool {
	switch v.Node.Op.(type) {
	case ir.Input, ir.Constant, ir.Cast:
		return !mayRound(v.Node)
	}
	return !isHalf(v)
}

// castsMerge reports whether casting from a to b to c is always the same as casting from a to c.
func castsMerge(a, b, c dtype.Type) bool {
	saturatesInsteadOfWrapping := a.IsInt() && b.IsFloat() && c.IsInt() && a != c
	return elem.Lossless(b, a) && !saturatesInsteadOfWrapping
}

func isConstant(v *ir.Value) bool { return unbroadcast(v).Data() != nil }

func (s simplifier) withUniform(op elem.BinaryOp, x, y *ir.Value) *ir.Value {
	// Patterns then need to look for a constant on one side only.
	if (op == elem.Add || op == elem.Mul) && isConstant(x) && !isConstant(y) {
		return s.apply(ir.Binary{Op: op}, y, x)
	}
	c, ok := y.Uniform()
	if !ok || x.DType == dtype.Bool {
		return nil
	}
	is := func(value float64) bool { return c == elem.ScalarOf(value).Cast(c.DType) }
	switch {
	case op == elem.Add && is(math.Copysign(0, -1)), op == elem.Sub && is(0), // -0 + 0 is 0, so floats keep x + 0
		(op == elem.Mul || op == elem.Div || op == elem.Pow) && is(1),
		op == elem.Max && c == elem.Lowest(c.DType), op == elem.Min && c == elem.Highest(c.DType):
		return x
	case op == elem.Pow && is(2):
		return s.apply(ir.Binary{Op: elem.Mul}, x, x)
	case op == elem.Pow && is(3):
		return s.apply(ir.Binary{Op: elem.Mul}, s.apply(ir.Binary{Op: elem.Mul}, x, x), x)
	case op == elem.Div && x.DType.IsFloat() && hasExactReciprocal(c):
		return s.apply(ir.Binary{Op: elem.Mul}, x, s.b.Broadcast(s.b.Like(x, 1/c.Float()), x.Shape))
	}
	return nil
}

func hasExactReciprocal(c elem.Scalar) bool {
	const safeExponent = 14 // the reciprocal is a normal number in every float type
	fraction, exponent := math.Frexp(c.Float())
	return math.Abs(fraction) == 0.5 && max(exponent, -exponent) < safeExponent
}
