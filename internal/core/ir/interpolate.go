package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Interpolate replaces an axis of x with weighted sums of its positions. The operands are x, i64 positions [taps, n]
// that are all in range, and weights [taps, n].
type Interpolate struct{ Axis int }

func (op Interpolate) String() string { return fmt.Sprintf("interpolate axis=%d", op.Axis) }

// Infer implements [Op].
func (op Interpolate) Infer(_ *Checks, args []Type) []Type {
	arity(args, 3)
	hasAxis(oneFloat(args[:1])[0], op.Axis)
	if args[1].DType != dtype.I64 || args[1].Rank() != 2 {
		Failf("the positions must be a matrix of i64, not %v", args[1])
	}
	sameDType(args[0], args[2])
	sameShape(args[1], args[2])
	return []Type{args[0].WithSize(op.Axis, args[1].Shape[1])}
}

// Body implements [Composite].
func (op Interpolate) Body(b *Builder, args []*Value) []*Value {
	return []*Value{weightedSum(b, args[0], op.Axis, args[1], args[2])}
}

// weightedSum spells out a few taps, so that they fuse and no tensor holds them all.
func weightedSum(b *Builder, x *Value, axis int, indices, weights *Value) *Value {
	const maxSpeltOut = 4
	term := func(indices, weights *Value) *Value {
		return b.Mul(b.Gather(x, indices, axis), along(b, weights, x, axis))
	}
	taps, fixed := indices.Shape[0].Int()
	if !fixed || taps > maxSpeltOut {
		return b.Reduce(elem.ReduceSum, term(indices, weights), axis)
	}
	var sum *Value
	for tap := range taps {
		row := func(v *Value) *Value { return b.Squeeze(b.Narrow(v, 0, shape.Fixed(tap), one), 0) }
		if next := term(row(indices), row(weights)); tap == 0 {
			sum = next
		} else {
			sum = b.Add(sum, next)
		}
	}
	return sum
}
