package ir

import (
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Concat joins values along an axis.
func (b *Builder) Concat(axis int, values ...*Value) *Value {
	if len(values) == 0 {
		Failf("there is nothing to join")
	}
	if axis = values[0].Axis(axis); len(values) == 1 {
		return values[0]
	}
	if hasManyLengths(values, axis) { // each part's place is a sum of all before it, which would take quadratic time
		var groups []*Value
		for group := range slices.Chunk(values, mostLengths) {
			groups = append(groups, b.Concat(axis, group...))
		}
		return b.Concat(axis, groups...)
	}
	return b.Apply(Concat{axis}, values...)
}

// mostLengths is how many different symbolic lengths one Concat joins.
const mostLengths = 16

func hasManyLengths(values []*Value, axis int) bool {
	var lengths []shape.Size
	for _, v := range values {
		if axis >= v.Rank() {
			return false
		}
		if _, isFixed := v.Shape[axis].Int(); !isFixed && !slices.Contains(lengths, v.Shape[axis]) {
			if lengths = append(lengths, v.Shape[axis]); len(lengths) > mostLengths {
				return true
			}
		}
	}
	return false
}

// Gather picks positions on an axis.
func (b *Builder) Gather(x, indices *Value, axis int) *Value {
	return b.Apply(Gather{x.Axis(axis)}, x, indices)
}

// Scatter is the reverse of Gather. The updates are broadcast. combine is as in [Scatter].
func (b *Builder) Scatter(x, indices, updates *Value, axis int, combine elem.BinaryOp) *Value {
	op := Scatter{x.Axis(axis), combine}
	gathered := Gather{op.Axis}.Infer(&b.Checks, []Type{x.Type, indices.Type})[0]
	return b.Apply(op, x, indices, b.Broadcast(updates, gathered.Shape))
}

// Pad surrounds x with a scalar. A negative amount cuts elements off.
func (b *Builder) Pad(x *Value, before, after shape.Shape, value *Value) *Value {
	x, before, after = b.crop(x, before, after)
	if none := make(shape.Shape, x.Rank()); before.Equal(none) && after.Equal(none) {
		return x
	}
	return b.Apply(Pad{before, after}, x, value)
}

// crop applies the negative amounts of a padding, and returns what is left to add.
func (b *Builder) crop(x *Value, before, after shape.Shape) (*Value, shape.Shape, shape.Shape) {
	if len(before) != x.Rank() || len(after) != x.Rank() {
		Failf("there are %d axes to pad, but %d amounts before and %d after", x.Rank(), len(before), len(after))
	}
	before, after = slices.Clone(before), slices.Clone(after)
	for axis, n := range x.Shape {
		front, back := zero.Sub(before[axis]).Max(zero), zero.Sub(after[axis]).Max(zero)
		b.Require("the size of an axis that is cut", n, IsAtLeast, front.Add(back))
		x = b.Narrow(x, axis, front, n.Sub(front).Sub(back))
		before[axis], after[axis] = before[axis].Add(front), after[axis].Add(back)
	}
	return x, before, after
}

// An Extension says which element of a b c stands at a position beyond the ends.
type Extension uint8

// The extensions.
const (
	Edge    Extension = iota + 1 // a a | a b c | c c
	Reflect                      // c b | a b c | b a
	Wrap                         // b c | a b c | a b
)

// Extend pads x with its own elements. A negative amount cuts elements off first.
func (b *Builder) Extend(x *Value, before, after shape.Shape, how Extension) *Value {
	x, before, after = b.crop(x, before, after)
	for axis, n := range x.Shape {
		if before[axis] == zero && after[axis] == zero {
			continue
		}
		b.Require("the number of elements to pad with", n, IsAtLeast, before[axis].Add(after[axis]).Min(one))
		// The positions are those before the elements, and then those after.
		at := b.Concat(0, b.Sub(b.Iota(before[axis]), b.Dim(before[axis])), b.Add(b.Iota(after[axis]), b.Dim(n)))
		switch last := n.Sub(one); how {
		case Edge:
			at = b.Clamp(at, b.Dim(zero), b.Dim(last))
		case Wrap:
			at = b.Binary(elem.Mod, at, b.Dim(n.Max(one)))
		case Reflect:
			period := b.Dim(last.Add(last).Max(one))
			at = b.Binary(elem.Mod, at, period)
			at = b.Binary(elem.Min, at, b.Sub(period, at))
		default:
			Failf("%d is not a way to pad", how)
		}
		border := b.Gather(x, at, axis)
		x = b.Concat(axis, b.Narrow(border, axis, zero, before[axis]), x, b.Narrow(border, axis, before[axis], after[axis]))
	}
	return x
}

// Positions returns indices into an axis of size n as i64 positions in [0, n). One out of range is a fault.
func (b *Builder) Positions(indices *Value, n shape.Size) *Value {
	return b.Gather(b.Iota(n), indices, 0)
}
