package autodiff

import (
	"math"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

func (s step) unary(op elem.UnaryOp, g *ir.Value) *ir.Value {
	x, y, unit := s.arg(0), s.result(), s.Like(g, 1)
	switch op {
	case elem.Floor, elem.Ceil, elem.Round:
		return nil
	case elem.Abs:
		return s.keep(s.is(x, 0), false, s.Select(s.Binary(elem.Less, x, s.Like(x, 0)), s.neg(g), g))
	case elem.Neg:
		return s.neg(g)
	case elem.Sin:
		return s.Mul(g, s.Unary(elem.Cos, x))
	case elem.Cos:
		return s.neg(s.Mul(g, s.Unary(elem.Sin, x)))
	case elem.Atan:
		return s.Div(g, s.Add(unit, s.Mul(x, x)))
	case elem.Exp:
		return s.Mul(g, y)
	case elem.Log:
		return s.Div(g, x)
	case elem.Sqrt:
		return s.Div(g, s.Add(y, y))
	case elem.Reciprocal:
		return s.neg(s.Mul(s.Mul(g, y), y))
	case elem.Sigmoid: // 1-y would cancel to nothing for large x
		return s.Mul(g, s.Mul(y, s.Unary(elem.Sigmoid, s.neg(x))))
	case elem.Tanh:
		return s.Mul(g, s.Sub(unit, s.Mul(y, y)))
	case elem.Erf:
		return s.Mul(g, s.Mul(s.Unary(elem.Exp, s.neg(s.Mul(x, x))), s.Like(x, 2/math.SqrtPi)))
	case elem.Softplus:
		return s.Mul(g, s.Unary(elem.Sigmoid, x))
	case elem.Mish:
		t := s.Unary(elem.Tanh, s.Unary(elem.Softplus, x))
		return s.Mul(g, s.Add(t, s.Mul(s.Mul(x, s.Unary(elem.Sigmoid, x)), s.Sub(unit, s.Mul(t, t)))))
	}
	s.unsupported()
	return nil
}

func (s step) binary(op elem.BinaryOp, operand int, g *ir.Value) *ir.Value {
	x, y, first := s.arg(0), s.arg(1), operand == 0
	switch op {
	case elem.Add:
		return g
	case elem.Sub:
		if first {
			return g
		}
		return s.neg(g)
	case elem.Mul:
		return s.Mul(g, s.arg(1-operand))
	case elem.Div:
		if first {
			return s.Div(g, y)
		}
		return s.neg(s.Mul(s.Div(g, y), s.result()))
	case elem.Rem, elem.Mod:
		if first {
			return g
		}
		// The quotient is taken from the remainder, since x/y can round across a whole number.
		return s.Mul(g, s.Unary(elem.Round, s.Div(s.Sub(s.result(), x), y)))
	case elem.Min:
		return s.keep(s.Binary(elem.GreaterEqual, x, y), !first, g)
	case elem.Max:
		return s.keep(s.Binary(elem.LessEqual, x, y), !first, g)
	case elem.Pow:
		// Both formulas would multiply 0 by an infinity where x is 0.
		unit := s.Like(x, 1)
		if first {
			base := s.Select(s.Binary(elem.And, s.is(x, 0), s.is(y, 0)), unit, x)
			return s.Mul(g, s.Mul(y, s.Binary(elem.Pow, base, s.Sub(y, unit))))
		}
		return s.Mul(g, s.Mul(s.result(), s.Unary(elem.Log, s.Select(s.is(x, 0), unit, x))))
	}
	s.unsupported()
	return nil
}
