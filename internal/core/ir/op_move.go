package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Concat joins its operands along an axis.
type Concat struct{ Axis int }

func (op Concat) String() string { return fmt.Sprintf("concat axis=%d", op.Axis) }

// Infer implements [Op].
func (op Concat) Infer(c *Checks, args []Type) []Type {
	if len(args) == 0 {
		Failf("there is nothing to join")
	}
	sameDType(args...)
	hasAxis(args[0], op.Axis)
	joined := slices.Clone(args[0].Shape)
	for _, t := range args[1:] {
		if t.Rank() != len(joined) {
			Failf("the ranks %d and %d differ", len(joined), t.Rank())
		}
		for i, size := range t.Shape {
			if i == op.Axis {
				joined[i] = joined[i].Add(size)
			} else {
				joined[i] = c.Unify("a size on an axis that is not joined", joined[i], size)
			}
		}
	}
	return []Type{{args[0].DType, joined}}
}

// Pad surrounds its first operand with copies of its second, a scalar. There is an amount for each axis, never negative.
type Pad struct{ Before, After shape.Shape }

func (op Pad) String() string { return fmt.Sprintf("pad before=%v after=%v", op.Before, op.After) }

// Infer implements [Op].
func (op Pad) Infer(c *Checks, args []Type) []Type {
	arity(args, 2)
	sameDType(args...)
	if args[1].Rank() != 0 {
		Failf("the padding value must be a scalar, not %v", args[1])
	}
	return []Type{{args[0].DType, padded(c, args[0].Shape, op.Before, op.After)}}
}

func padded(c *Checks, sizes, before, after shape.Shape) shape.Shape {
	if len(before) != len(sizes) || len(after) != len(sizes) {
		Failf("there are %d axes to pad, but %d amounts before and %d after", len(sizes), len(before), len(after))
	}
	result := make(shape.Shape, len(sizes))
	for i, size := range sizes {
		c.Require("the padding", before[i], IsAtLeast, zero)
		c.Require("the padding", after[i], IsAtLeast, zero)
		result[i] = size.Add(before[i]).Add(after[i])
	}
	return result
}

// MapSizes implements [SizedOp].
func (op Pad) MapSizes(f func(shape.Size) shape.Size) Op {
	return Pad{mapSizes(op.Before, f), mapSizes(op.After, f)}
}

// Gather replaces an axis of its first operand with the axes of its second, which holds i32 or i64 positions on it.
// A position outside [-n, n) is a fault, unless the result is empty.
type Gather struct{ Axis int }

func (op Gather) String() string { return fmt.Sprintf("gather axis=%d", op.Axis) }

// Infer implements [Op].
func (op Gather) Infer(_ *Checks, args []Type) []Type {
	arity(args, 2)
	x, indices := args[0], args[1]
	hasAxis(x, op.Axis)
	if indices.DType != dtype.I32 && indices.DType != dtype.I64 {
		Failf("indices must be i32 or i64, not %v", indices.DType)
	}
	return []Type{{x.DType, slices.Concat(x.Shape[:op.Axis], indices.Shape, x.Shape[op.Axis+1:])}}
}

// Position returns the position on an axis of size n that an index of [Gather] or [Scatter] means.
func Position(index int64, n int) (int, error) {
	if index < -int64(n) || index >= int64(n) {
		return 0, fmt.Errorf("index %d is out of range for an axis of size %d", index, n)
	}
	if index < 0 {
		index += int64(n)
	}
	return int(index), nil
}

// Scatter is the reverse of [Gather]. Its operands are x, indices, and updates of the shape that Gather would give.
// The result is x with the updates applied in the row-major order of the indices.
type Scatter struct {
	Axis int
	// Combine is Add, Mul, Min or Max of the old element and the update, or 0 to replace.
	Combine elem.BinaryOp
}

func (op Scatter) String() string {
	if op.Combine == 0 {
		return fmt.Sprintf("scatter axis=%d", op.Axis)
	}
	return fmt.Sprintf("scatter axis=%d %v", op.Axis, op.Combine)
}

// Infer implements [Op].
func (op Scatter) Infer(c *Checks, args []Type) []Type {
	arity(args, 3)
	want := Gather{op.Axis}.Infer(c, args[:2])[0]
	sameDType(want, args[2])
	sameShape(want, args[2])
	if op.Combine != 0 {
		isCombiner(op.Combine, want.DType)
	}
	return args[:1]
}

func isCombiner(op elem.BinaryOp, t dtype.Type) {
	if op != elem.Add && op != elem.Mul && op != elem.Min && op != elem.Max {
		Failf("elements can be combined by add, mul, min or max, but not by %v", op)
	}
	definedOn(op.Accepts(t), t)
}
