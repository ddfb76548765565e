package graph

import (
	"math"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Reshape keeps the elements in row-major order and gives them another shape. One size may be -1, for "the rest".
func (g *Graph) Reshape(x Value, to shape.Shape) Value {
	return g.build1("Reshape", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Reshape(x, to) })
}

// Flatten merges an axis and all that follow it into one. A scalar becomes a vector.
func (g *Graph) Flatten(x Value, axis int) Value {
	return g.build1("Flatten", x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		if x.Rank() == 0 {
			x = b.Unsqueeze(x, 0)
		}
		return b.Flatten(x, x.Axis(axis), x.Rank())
	})
}

// Unsqueeze inserts axes of size 1, at the given positions of the result.
func (g *Graph) Unsqueeze(x Value, axes ...int) Value {
	return g.build1("Unsqueeze", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Unsqueeze(x, axes...) })
}

// Squeeze removes the given axes, which must have size 1.
func (g *Graph) Squeeze(x Value, axes ...int) Value {
	return g.build1("Squeeze", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Squeeze(x, axes...) })
}

// Broadcast repeats x along new leading axes, and along its axes of size 1.
func (g *Graph) Broadcast(x Value, to shape.Shape) Value {
	return g.build1("Broadcast", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Broadcast(x, to) })
}

// Permute makes axis order[i] of x axis i of the result.
func (g *Graph) Permute(x Value, order ...int) Value {
	return g.build1("Permute", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Permute(x, order...) })
}

// Transpose swaps the last two axes.
func (g *Graph) Transpose(x Value) Value { return g.build1("Transpose", x, (*ir.Builder).Transpose) }

// End is the stop for [Graph.Slice] that reaches the end of any axis. With a negative step, use -End.
const End = math.MaxInt

// Slice takes start:stop:step on an axis, as NumPy does: a negative position counts from the end, one out of range is
// clamped, and a negative step goes backwards. On a symbolic axis the size of the result is symbolic too, so to get
// a size of 1 that broadcasts, use [Graph.Narrow].
func (g *Graph) Slice(x Value, axis, start, stop, step int) Value {
	return g.build1("Slice", x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return b.Slice(x, axis, shape.Fixed(start), shape.Fixed(stop), step)
	})
}

// Narrow takes count positions on an axis, from start on. Both may be symbolic. The positions must all exist.
func (g *Graph) Narrow(x Value, axis int, start, count shape.Size) Value {
	return g.build1("Narrow", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Narrow(x, axis, start, count) })
}

// Flip reverses an axis.
func (g *Graph) Flip(x Value, axis int) Value {
	return g.build1("Flip", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Flip(x, axis) })
}

// Repeat repeats a whole axis: a b becomes a b a b.
func (g *Graph) Repeat(x Value, axis int, times shape.Size) Value {
	return g.build1("Repeat", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Repeat(x, axis, times, false) })
}

// RepeatEach repeats each position of an axis: a b becomes a a b b.
func (g *Graph) RepeatEach(x Value, axis int, times shape.Size) Value {
	return g.build1("RepeatEach", x, func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Repeat(x, axis, times, true) })
}
