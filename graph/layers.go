package graph

import (
	"cmp"
	"math"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// MatMul multiplies matrices as NumPy does. Leading axes are batches and are broadcast together.
// A vector acts as a row on the left or a column on the right, and that axis leaves the result.
func (g *Graph) MatMul(x, y Value) Value {
	return g.build("MatMul", []Value{x, y}, func(b *ir.Builder, args []*ir.Value) *ir.Value {
		return b.MatMul(args[0], args[1])
	})
}

// Linear returns x·weightᵀ + bias, for x [..., in], weight [out, in] and bias [out]. A zero bias Value means none.
func (g *Graph) Linear(x, weight, bias Value) Value {
	return g.build("Linear", append([]Value{x, weight}, present(bias)...), func(b *ir.Builder, args []*ir.Value) *ir.Value {
		if args[1].Rank() != 2 {
			ir.Failf("the weight must be a matrix")
		}
		y := b.MatMul(args[0], b.Transpose(args[1]))
		if len(args) == 3 {
			y = b.Add(y, b.Conform(args[2], args[1].Shape[:1]))
		}
		return y
	})
}

// Softmax returns exp(x) divided by its sum along an axis.
func (g *Graph) Softmax(x Value, axis int) Value {
	return g.build1("Softmax", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Softmax(ir.Softmax{}, x, axis) })
}

// LogSoftmax returns the logarithm of [Graph.Softmax], without its underflow.
func (g *Graph) LogSoftmax(x Value, axis int) Value {
	return g.build1("LogSoftmax", x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return b.Softmax(ir.Softmax{Log: true}, x, axis)
	})
}

// LayerNormOptions are the attributes of [Graph.LayerNorm].
type LayerNormOptions struct {
	// Scale and Bias, where given, are broadcast to the shape of x and applied after normalising.
	Scale, Bias Value
	// Axes is how many of the last axes are normalised together. The default is 1.
	Axes int
	// Epsilon is added to the variance. The default is 1e-5.
	Epsilon float64
}

// LayerNorm gives the last axes a mean of 0 and a variance of 1.
func (g *Graph) LayerNorm(x Value, options LayerNormOptions) Value {
	operands := append([]Value{x}, present(options.Scale, options.Bias)...)
	return g.build("LayerNorm", operands, func(b *ir.Builder, args []*ir.Value) *ir.Value {
		x, count := args[0], cmp.Or(options.Axes, 1)
		if count < 1 || count > x.Rank() {
			ir.Failf("cannot normalise the last %d of %d axes", count, x.Rank())
		}
		op := ir.Normalize{Center: true, Epsilon: cmp.Or(options.Epsilon, 1e-5)}
		y := b.Normalize(op, x, array.Axes(x.Rank())[x.Rank()-count:]...)
		if options.Scale != (Value{}) {
			y = b.Mul(y, b.Broadcast(args[1], y.Shape))
		}
		if options.Bias != (Value{}) {
			y = b.Add(y, b.Broadcast(args[len(args)-1], y.Shape))
		}
		return y
	})
}

// AttentionOptions are the attributes of [Graph.Attention].
type AttentionOptions struct {
	// Mask, if given, is broadcast to [..., S, T] and added to the scores. Use -inf to hide a key.
	Mask Value
	// Scale multiplies the scores. The default is 1/sqrt(D), for which D must not be symbolic.
	Scale float64
}

// Attention returns softmax(scale * q·kᵀ + mask)·v, for q [..., S, D], k [..., T, D] and v [..., T, E].
// The leading axes are broadcast together. A query whose keys are all hidden gives zeros.
func (g *Graph) Attention(q, k, v Value, options AttentionOptions) Value {
	return g.build("Attention", append([]Value{q, k, v}, present(options.Mask)...), func(b *ir.Builder, args []*ir.Value) *ir.Value {
		op := ir.Attention{Scale: options.Scale, ZeroNaN: len(args) == 4}
		if op.Scale == 0 {
			depth, fixed := args[0].Size(-1).Int()
			if !fixed {
				ir.Failf("the last size of the queries is symbolic, so a scale must be given")
			}
			op.Scale = 1 / math.Sqrt(float64(max(depth, 1)))
		}
		return b.Attention(op, args[0], args[1], args[2], append(args, nil)[3])
	})
}
