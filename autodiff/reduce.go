package autodiff

import (
	"math"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

func (s step) reduce(op ir.Reduce) rule {
	return func(_ int, g *ir.Value) *ir.Value {
		x := s.arg(0)
		g = s.Unsqueeze(g, op.Axes...)
		switch op.Op {
		case elem.ReduceSum:
			return s.Broadcast(g, x.Shape)
		case elem.ReduceMean:
			count := one
			for _, axis := range op.Axes {
				count = count.Mul(x.Shape[axis])
			}
			return s.Broadcast(s.Div(g, s.Cast(s.Dim(count), g.DType)), x.Shape)
		case elem.ReduceProd:
			return s.Mul(g, s.AlongAxes(x, op.Axes, s.productOfOthers))
		case elem.ReduceMin:
			return s.keep(s.AlongAxes(x, op.Axes, s.isChosen(elem.ArgMin, math.Inf(1))), true, g)
		case elem.ReduceMax:
			return s.keep(s.AlongAxes(x, op.Axes, s.isChosen(elem.ArgMax, math.Inf(-1))), true, g)
		}
		s.unsupported()
		return nil
	}
}

// isChosen marks the element of each row that op picks. Comparing with the extreme instead would find ties, or
// nothing if the optimizer rounds the two differently.
func (s step) isChosen(op elem.ReduceOp, loser float64) func(rows *ir.Value) *ir.Value {
	return func(rows *ir.Value) *ir.Value {
		positions := s.Iota(rows.Size(-1))
		if !rows.Size(-1).AtLeast(one) { // op needs something to pick
			rows = s.padAxis(rows, -1, zero, one, loser)
		}
		return s.Binary(elem.Equal, positions, s.ReduceKeeping(op, rows, -1))
	}
}

// productOfOthers multiplies the rest of the row for each element. It does not divide, so zeros need no care.
func (s step) productOfOthers(rows *ir.Value) *ir.Value {
	before := func(rows *ir.Value) *ir.Value {
		shifted := s.Narrow(s.padAxis(rows, -1, one, zero, 1), -1, zero, rows.Size(-1))
		return s.Apply(ir.Cumulative{Op: elem.Mul, Axis: rows.Axis(-1)}, shifted)
	}
	return s.Mul(before(rows), s.Flip(before(s.Flip(rows, -1)), -1))
}

func (s step) cumulative(op ir.Cumulative) rule {
	sumUpTo := func(v *ir.Value) *ir.Value { return s.Apply(ir.Cumulative{Op: elem.Add, Axis: op.Axis}, v) }
	sumFrom := func(v *ir.Value) *ir.Value { return s.Flip(sumUpTo(s.Flip(v, op.Axis)), op.Axis) }
	return func(_ int, g *ir.Value) *ir.Value {
		if op.Op == elem.Add {
			return sumFrom(g)
		}
		if op.Op != elem.Mul {
			s.unsupported()
		}
		x := s.arg(0)
		own := s.factors(x)
		all := factors{s.Mul(g, s.Apply(op, own.nonzero)), sumUpTo(own.zeros), sumUpTo(own.zeroSum)}
		// A zero leaves the product for its own gradient. Its share of zeroSum differs by element, so it goes afterwards.
		rest := factors{all.nonzero, s.Sub(all.zeros, s.Like(x, 1)), all.zeroSum}
		share := s.Mul(x, sumFrom(s.keep(s.is(rest.zeros, 1), true, rest.nonzero)))
		return s.Select(s.is(x, 0), s.Sub(sumFrom(s.multiply(rest)), share), s.Div(sumFrom(s.multiply(all)), own.nonzero))
	}
}

// factors is a product in a form from which one factor can be taken out, even a zero.
type factors struct {
	nonzero *ir.Value // the product of the factors that are not 0
	zeros   *ir.Value // how many are 0
	zeroSum *ir.Value // their sum: always 0, but second derivatives pass through it
}

func (s step) factors(x *ir.Value) factors {
	isZero := s.is(x, 0)
	return factors{s.Select(isZero, s.Like(x, 1), x), s.Cast(isZero, x.DType), s.keep(isZero, true, x)}
}

func (s step) multiply(f factors) *ir.Value {
	return s.Select(s.is(f.zeros, 0), f.nonzero, s.keep(s.is(f.zeros, 1), true, s.Mul(f.nonzero, f.zeroSum)))
}
