package autodiff

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

func (s step) broadcast(op ir.Broadcast) rule {
	return func(_ int, g *ir.Value) *ir.Value {
		from := s.node.Args[0].Shape
		var split shape.Shape
		var repeated []int
		for axis, size := range ir.WithRank(from, len(op.Shape)) {
			_, fixed := size.Int()
			switch to := op.Shape[axis]; {
			case size == one && to != one:
				repeated, split = append(repeated, len(split)), append(split, to)
			case size != to && !fixed && op.MayBeOne:
				// Only a run tells whether this is [to, 1] or [1, to].
				repeated, split = append(repeated, len(split)), append(split, to.Div(size.Max(one)), size)
			default:
				split = append(split, to)
			}
		}
		if len(repeated) > 0 {
			g = s.Reduce(elem.ReduceSum, s.Reshape(g, split), repeated...)
		}
		return s.Reshape(g, from)
	}
}

func (s step) slice(op ir.Slice) rule {
	return func(_ int, g *ir.Value) *ir.Value {
		x, start, stride := s.node.Args[0], op.Start, shape.Fixed(op.Step)
		switch op.Step {
		case -1:
			g, start = s.Flip(g, op.Axis), start.Sub(op.Count).Add(one)
		case 1:
		default:
			positions := s.Add(s.Mul(s.Iota(op.Count), s.Dim(stride)), s.Dim(start))
			return s.Scatter(orZeros(s.Builder, nil, x), positions, g, op.Axis, elem.Add)
		}
		start = start.Mul(op.Count.Min(one)) // an empty slice may start anywhere
		return s.padAxis(g, op.Axis, start, x.Shape[op.Axis].Sub(start).Sub(op.Count), 0)
	}
}

func (s step) concat(op ir.Concat) []*ir.Value {
	end := zero
	return each(s.node.Args, func(part *ir.Value) *ir.Value {
		start := end
		end = end.Add(part.Shape[op.Axis])
		return s.Narrow(s.seeds[0], op.Axis, start, part.Shape[op.Axis])
	})
}

func (s step) pad(op ir.Pad) rule {
	return func(operand int, g *ir.Value) *ir.Value {
		x := s.node.Args[0]
		if operand == 1 {
			isPadding := s.Apply(op, s.Broadcast(s.Number(dtype.Bool, 0), x.Shape), s.Number(dtype.Bool, 1))
			return s.Reduce(elem.ReduceSum, s.keep(isPadding, true, g), array.Axes(g.Rank())...)
		}
		for axis, size := range x.Shape {
			g = s.Narrow(g, axis, op.Before[axis], size)
		}
		return g
	}
}

func (s step) gather(op ir.Gather) rule {
	return func(_ int, g *ir.Value) *ir.Value {
		return s.Scatter(orZeros(s.Builder, nil, s.node.Args[0]), s.arg(1), g, op.Axis, elem.Add)
	}
}

func (s step) scatter(op ir.Scatter) rule {
	return func(operand int, g *ir.Value) *ir.Value {
		x, indices, updates := s.arg(0), s.arg(1), s.arg(2)
		// local returns the element of v, which has the shape of x, that each element of the operand goes into.
		local := func(v *ir.Value) *ir.Value {
			if operand == 0 {
				return v
			}
			return s.Gather(v, indices, op.Axis)
		}
		combined := func(how elem.BinaryOp, old, updates *ir.Value) *ir.Value {
			return local(s.Scatter(old, indices, updates, op.Axis, how))
		}
		switch op.Combine {
		case elem.Add:
			return local(g)
		case elem.Mul:
			old, added := s.factors(x), s.factors(updates)
			own := [...]factors{0: old, 2: added}[operand]
			return s.Mul(local(g), s.multiply(factors{
				nonzero: s.Div(combined(elem.Mul, old.nonzero, added.nonzero), own.nonzero),
				zeros:   s.Sub(combined(elem.Add, old.zeros, added.zeros), own.zeros),
				zeroSum: s.Sub(combined(elem.Add, old.zeroSum, added.zeroSum), own.zeroSum),
			}))
		}
		// One element decides each result. The updates are numbered in order, and the old element is -1.
		count, trailing := indices.Shape.Count(), ir.WithRank(nil, x.Rank()-op.Axis-1)
		old, turns := s.Number(dtype.I64, -1), s.Reshape(s.Iota(count), slices.Concat(indices.Shape, trailing))
		var winner *ir.Value
		if op.Combine == 0 {
			winner = combined(elem.Max, s.Broadcast(old, x.Shape), turns)
		} else {
			y, never := s.Apply(op, x, indices, updates), s.Dim(count)
			winner = combined(elem.Min, s.Select(s.Binary(elem.Equal, x, y), old, never),
				s.Select(s.Binary(elem.Equal, updates, s.Gather(y, indices, op.Axis)), turns, never))
		}
		return s.keep(s.Binary(elem.Equal, winner, [...]*ir.Value{0: old, 2: turns}[operand]), true, local(g))
	}
}
