package ir

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
)

// BroadcastShape returns the shape to which both s and t broadcast. [Builder.Broadcast] checks that they can.
func (b *Builder) BroadcastShape(s, t shape.Shape) shape.Shape {
	if s.Equal(t) {
		return s
	}
	rank := max(len(s), len(t))
	result, t := WithRank(s, rank), WithRank(t, rank)
	for i, size := range t {
		_, fixed := size.Int()
		switch {
		case size == one:
		case b.MayBeOne:
			result[i] = result[i].Broadcast(size)
		case result[i] == one || fixed:
			result[i] = size
		}
	}
	return result
}

// WithRank returns a copy of s with leading 1s up to the given rank.
func WithRank(s shape.Shape, rank int) shape.Shape {
	return append(slices.Repeat(shape.Shape{one}, rank-len(s)), s...)
}

// Broadcast repeats x to the given shape.
func (b *Builder) Broadcast(x *Value, to shape.Shape) *Value {
	if x.Shape.Equal(to) {
		return x
	}
	op := Broadcast{Shape: slices.Clone(to)}
	for i, size := range x.Shape {
		j := len(to) - x.Rank() + i
		op.MayBeOne = op.MayBeOne || b.MayBeOne && j >= 0 && size != to[j] && size != one
	}
	return b.Apply(op, x)
}

// BroadcastAll repeats the values to one shape.
func (b *Builder) BroadcastAll(values ...*Value) []*Value {
	common := values[0].Shape
	for _, v := range values[1:] {
		common = b.BroadcastShape(common, v.Shape)
	}
	results := make([]*Value, len(values))
	for i, v := range values {
		results[i] = b.Broadcast(v, common)
	}
	return results
}

// Conform gives x a shape that must turn out to equal its own.
func (b *Builder) Conform(x *Value, to shape.Shape) *Value {
	if x.Shape.Equal(to) {
		return x
	}
	if x.Rank() != len(to) {
		Failf("%v must have the shape %v", x.Type, to)
	}
	for i, size := range x.Shape {
		b.Require("a size", size, IsEqual, to[i])
	}
	return b.Apply(Broadcast{Shape: slices.Clone(to)}, x)
}

// Reshape gives x another shape, in which one size may be -1 for "the rest".
func (b *Builder) Reshape(x *Value, to shape.Shape) *Value {
	to = slices.Clone(to)
	if rest := slices.Index(to, shape.Fixed(-1)); rest >= 0 {
		to[rest] = one
		if slices.Contains(to, shape.Fixed(-1)) || slices.Contains(to, zero) {
			Failf("a size of -1 is ambiguous beside a 0 or another -1")
		}
		to[rest] = x.Shape.Count().Div(to.Count())
	}
	if x.Shape.Equal(to) {
		return x
	}
	return b.Apply(Reshape{to}, x)
}

// Flatten merges the axes in [first, end) into one, which has size 1 if there are none.
func (b *Builder) Flatten(x *Value, first, end int) *Value {
	if first < 0 || end < first || end > x.Rank() {
		Failf("cannot merge the axes from %d up to %d of %v", first, end, x.Type)
	}
	return b.Reshape(x, slices.Concat(x.Shape[:first], shape.Shape{x.Shape[first:end].Count()}, x.Shape[end:]))
}

// Unsqueeze inserts axes of size 1. The axes are positions in the result.
func (b *Builder) Unsqueeze(x *Value, axes ...int) *Value {
	result := &Value{Type: Type{Shape: WithRank(nil, x.Rank()+len(axes))}}
	kept := array.OtherAxes(result.Rank(), result.Axes(axes))
	if len(kept) != x.Rank() {
		Failf("an axis in %v is repeated", axes)
	}
	for i, axis := range kept {
		result.Shape[axis] = x.Shape[i]
	}
	return b.Reshape(x, result.Shape)
}

// Squeeze removes the given axes, which must have size 1.
func (b *Builder) Squeeze(x *Value, axes ...int) *Value {
	for _, axis := range axes {
		b.Require("the size of a squeezed axis", x.Size(axis), IsEqual, one)
	}
	return b.Reshape(x, array.Pick(x.Shape, array.OtherAxes(x.Rank(), x.Axes(axes))))
}

// Permute makes axis order[i] of x axis i of the result.
func (b *Builder) Permute(x *Value, order ...int) *Value {
	order = x.Axes(order)
	if slices.Equal(order, array.Axes(x.Rank())) {
		return x
	}
	return b.Apply(Permute{order}, x)
}

// InverseOrder returns the permutation that undoes order.
func InverseOrder(order []int) []int {
	inverse := make([]int, len(order))
	for i, axis := range order {
		inverse[axis] = i
	}
	return inverse
}

// Transpose swaps the last two axes.
func (b *Builder) Transpose(x *Value) *Value {
	minRank(x.Type, 2)
	return b.Permute(x, append(array.Axes(x.Rank()-2), -1, -2)...)
}

// Slice takes start:stop:step on an axis, by the rules of [SliceRange].
func (b *Builder) Slice(x *Value, axis int, start, stop shape.Size, step int) *Value {
	return b.slice(x, SliceRange(x.Axis(axis), x.Size(axis), start, stop, step))
}

// Narrow takes count positions on an axis, from start on. They must all exist.
func (b *Builder) Narrow(x *Value, axis int, start, count shape.Size) *Value {
	return b.slice(x, Slice{x.Axis(axis), start, count, 1})
}

// Flip reverses an axis.
func (b *Builder) Flip(x *Value, axis int) *Value {
	return b.slice(x, Slice{x.Axis(axis), x.Size(axis).Sub(one), x.Size(axis), -1})
}

func (b *Builder) slice(x *Value, op Slice) *Value {
	if op.Start == zero && op.Count == x.Shape[op.Axis] && op.Step == 1 {
		return x
	}
	return b.Apply(op, x)
}

// Repeat repeats a whole axis: a b a b. With each set, it repeats each position instead: a a b b.
func (b *Builder) Repeat(x *Value, axis int, times shape.Size, each bool) *Value {
	axis = x.Axis(axis)
	added := axis
	if each {
		added++
	}
	wide := b.Unsqueeze(x, added)
	return b.Flatten(b.Broadcast(wide, wide.WithSize(added, times).Shape), axis, axis+2)
}
