package autodiff

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

func (s step) matMul(operand int, g *ir.Value) *ir.Value {
	other := s.Cast(s.node.Args[1-operand], g.DType)
	if operand == 0 {
		return s.MatMul(g, s.Transpose(other))
	}
	if s.node.Args[1].Rank() == 2 { // one matrix served the whole batch
		other, g = s.Flatten(other, 0, other.Rank()-1), s.Flatten(g, 0, g.Rank()-1)
	}
	return s.MatMul(s.Transpose(other), g)
}

func (s step) conv(op ir.Conv) rule {
	return func(operand int, g *ir.Value) *ir.Value {
		x, filters, w := s.node.Args[0], s.node.Args[1], op.Window
		if operand == 0 {
			w.After = overhang(w, x.Shape[2:], g.Shape[2:])
			return s.Apply(ir.ConvTranspose{Window: w, Groups: op.Groups, FiniteFilters: true}, g, s.Cast(filters, g.DType))
		}
		// A convolution of x by g would need g's sizes to be fixed, so this is a product with the windows written out.
		groups, batch, positions := shape.Fixed(op.Groups), g.Shape[0], g.Shape[2:].Count()
		byGroup := func(v *ir.Value, rows shape.Size) *ir.Value {
			return s.Flatten(s.Permute(s.Reshape(v, shape.Shape{batch, groups, rows, positions}), 1, 2, 0, 3), 2, 4)
		}
		windows := byGroup(s.windows(w, s.Cast(x, g.DType), 0), filters.Shape[1:].Count())
		return s.Reshape(s.MatMul(byGroup(g, filters.Shape[0].Div(groups)), s.Transpose(windows)), filters.Shape)
	}
}

// overhang returns how far the last window reaches beyond the data on each axis, which may be negative.
func overhang(w ir.Window, spatial, positions shape.Shape) shape.Shape {
	amounts := w.Reach(positions)
	for i, reach := range amounts {
		amounts[i] = reach.Sub(w.Before[i]).Sub(spatial[i])
	}
	return amounts
}

// windows returns what the node's windows read of x, as [batch, channels, taps, positions...].
func (s step) windows(w ir.Window, x *ir.Value, padding float64) *ir.Value {
	positions := s.node.Results[0].Shape[2:]
	for i, amount := range overhang(w, x.Shape[2:], positions) {
		x = s.padAxis(x, 2+i, w.Before[i], amount.Max(zero), padding)
	}
	steps := func(count shape.Size, step int) *ir.Value { return s.Mul(s.Iota(count), s.Dim(shape.Fixed(step))) }
	var tapAxes, positionAxes []int
	for i, count := range positions {
		taps := s.Unsqueeze(steps(shape.Fixed(w.Kernel[i]), w.Dilations[i]), 1)
		x = s.Gather(x, s.Add(taps, steps(count, w.Strides[i])), 2+2*i)
		tapAxes, positionAxes = append(tapAxes, 2+2*i), append(positionAxes, 3+2*i)
	}
	return s.Flatten(s.Permute(x, slices.Concat([]int{0, 1}, tapAxes, positionAxes)...), 2, 2+len(positions))
}

// pool computes a pool from operations that have rules.
func (s step) pool(op ir.Pool, x *ir.Value) *ir.Value {
	w := op.Window
	if op.Kind == ir.MaxPool {
		return s.Reduce(elem.ReduceMax, s.windows(w, x, math.Inf(-1)), 2)
	}
	sums := s.Reduce(elem.ReduceSum, s.windows(w, x, 0), 2)
	if op.Kind == ir.SumPool {
		return sums
	}
	counted := ir.WithRank(x.Shape[2:], x.Rank())
	if op.Kind == ir.PaddedAveragePool {
		for i := range w.Kernel {
			counted[2+i] = counted[2+i].Add(w.Before[i]).Add(w.After[i])
		}
		w.Before = make(shape.Shape, len(w.Kernel))
	}
	return s.Div(sums, s.Reduce(elem.ReduceSum, s.windows(w, s.Broadcast(s.Like(x, 1), counted), 0), 2))
}

// softmax works from the result, so the shift by the maximum plays no part.
func (s step) softmax(op ir.Softmax) rule {
	return func(_ int, g *ir.Value) *ir.Value {
		y := s.result()
		if op.Log {
			return s.Sub(g, s.Mul(s.Unary(elem.Exp, y), s.ReduceKeeping(elem.ReduceSum, g, -1)))
		}
		return s.Mul(y, s.Sub(g, s.ReduceKeeping(elem.ReduceSum, s.Mul(g, y), -1)))
	}
}

// attention is the body of op, except that a fully masked row never becomes NaN, which would reach every gradient.
func (s step) attention(op ir.Attention, args []*ir.Value) *ir.Value {
	args = each(args, func(v *ir.Value) *ir.Value { return widen(s.Builder, v) })
	scores := op.Scores(s.Builder, args)
	if !op.ZeroNaN {
		return s.MatMul(s.Apply(ir.Softmax{}, scores), args[2])
	}
	largest := s.Unary(elem.Abs, s.ReduceKeeping(elem.ReduceMax, scores, -1))
	isFinite := s.Binary(elem.Less, largest, s.Like(largest, math.Inf(1)))
	return s.MatMul(s.keep(isFinite, true, s.Apply(ir.Softmax{}, s.keep(isFinite, true, scores))), args[2])
}
