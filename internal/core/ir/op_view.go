package ir

import (
	"fmt"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
)

// IsView reports whether op only picks and arranges the elements of its one operand, in a regular pattern.
func IsView(op Op) bool {
	switch op.(type) {
	case Reshape, Broadcast, Permute, Slice:
		return true
	}
	return false
}

// Reshape keeps the elements in row-major order.
type Reshape struct{ Shape shape.Shape }

func (op Reshape) String() string { return fmt.Sprint("reshape ", op.Shape) }

// Infer implements [Op].
func (op Reshape) Infer(c *Checks, args []Type) []Type {
	arity(args, 1)
	c.Require("the number of elements after reshaping", op.Shape.Count(), IsEqual, args[0].Shape.Count())
	return []Type{{args[0].DType, op.Shape}}
}

// MapSizes implements [SizedOp].
func (op Reshape) MapSizes(f func(shape.Size) shape.Size) Op { return Reshape{mapSizes(op.Shape, f)} }

// Broadcast repeats its operand along new leading axes, and along its axes of size 1. Any other size must turn out
// to equal the one in Shape, so this is also how a value takes on a shape that is equal but not provably so.
type Broadcast struct {
	Shape shape.Shape
	// MayBeOne also lets a symbolic size that turns out to be 1 repeat, as ONNX does.
	MayBeOne bool
}

func (op Broadcast) String() string {
	if op.MayBeOne {
		return fmt.Sprint("broadcast? ", op.Shape)
	}
	return fmt.Sprint("broadcast ", op.Shape)
}

// Infer implements [Op].
func (op Broadcast) Infer(c *Checks, args []Type) []Type {
	arity(args, 1)
	added := len(op.Shape) - args[0].Rank()
	if added < 0 {
		Failf("cannot broadcast %v to the lower rank of %v", args[0].Shape, op.Shape)
	}
	for i, size := range args[0].Shape {
		relation := IsEqual
		if _, fixed := size.Int(); fixed || op.MayBeOne {
			relation = IsOneOrEqual
		}
		c.Require("a size to be broadcast", size, relation, op.Shape[added+i])
	}
	return []Type{{args[0].DType, op.Shape}}
}

// MapSizes implements [SizedOp].
func (op Broadcast) MapSizes(f func(shape.Size) shape.Size) Op {
	return Broadcast{mapSizes(op.Shape, f), op.MayBeOne}
}

// Permute makes axis Order[i] of its operand axis i of its result.
type Permute struct{ Order []int }

func (op Permute) String() string { return fmt.Sprint("permute ", op.Order) }

// Infer implements [Op].
func (op Permute) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	if !array.IsPermutation(op.Order, args[0].Rank()) {
		Failf("%v does not list each of %d axes once", op.Order, args[0].Rank())
	}
	return []Type{{args[0].DType, array.Pick(args[0].Shape, op.Order)}}
}

// Slice takes Count positions on an axis: Start, Start+Step, and so on. A negative Step flips.
type Slice struct {
	Axis         int
	Start, Count shape.Size
	Step         int
}

func (op Slice) String() string {
	return fmt.Sprintf("slice axis=%d start=%v count=%v step=%d", op.Axis, op.Start, op.Count, op.Step)
}

// Infer implements [Op].
func (op Slice) Infer(c *Checks, args []Type) []Type {
	arity(args, 1)
	hasAxis(args[0], op.Axis)
	if op.Step == 0 {
		Failf("the step is 0")
	}
	first, last := op.Start, op.Start.Add(op.Count.Sub(one).Mul(shape.Fixed(op.Step)))
	if op.Step < 0 {
		first, last = last, first
	}
	// An empty slice may start anywhere.
	used := op.Count.Min(one)
	c.Require("the first position of a slice", first.Mul(used), IsAtLeast, zero)
	c.Require("the size of a sliced axis", args[0].Shape[op.Axis], IsAtLeast, last.Add(one).Mul(used))
	return []Type{args[0].WithSize(op.Axis, op.Count)}
}

// MapSizes implements [SizedOp].
func (op Slice) MapSizes(f func(shape.Size) shape.Size) Op {
	return Slice{op.Axis, f(op.Start), f(op.Count), op.Step}
}

// SliceRange returns the slice start:stop:step of an axis of size n, as NumPy reads it: a negative position counts
// from the end, and one out of range is clamped.
func SliceRange(axis int, n, start, stop shape.Size, step int) Slice {
	const longestStep = 1<<31 - 1 // steps multiply strides, so those that mean "just one" are cut short
	if step == 0 {
		Failf("the step is 0")
	}
	lo, hi := zero, n
	if step < 0 {
		lo, hi = lo.Sub(one), hi.Sub(one)
	}
	locate := func(position shape.Size) shape.Size {
		if position.AtLeast(n) {
			return hi
		}
		if shape.Fixed(-1).Sub(n).AtLeast(position) {
			return lo
		}
		isNegative := zero.Sub(position).Max(zero).Min(one)
		return position.Add(n.Mul(isNegative)).Max(lo).Min(hi)
	}
	first := locate(start)
	distance := locate(stop).Sub(first)
	step = min(max(step, -longestStep), longestStep)
	if step < 0 {
		distance = zero.Sub(distance)
	}
	return Slice{axis, first, CeilDiv(distance.Max(zero), max(step, -step)), step}
}

// CeilDiv returns s / d, rounded up, for d above 0.
func CeilDiv(s shape.Size, d int) shape.Size { return s.Add(shape.Fixed(d - 1)).Div(shape.Fixed(d)) }
