package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// SampleRegions divides regions of images into bins, and combines some weighted pixels for each. It gives
// [regions, bins down, bins across, channels]. The operands are:
//
//	x                       [images, height, width, channels]  floats
//	images                  [regions]                          i64
//	rows, row weights       [regions, bins down, taps]         i64, and of the type of x
//	columns, column weights [regions, bins across, taps]       likewise
//
// A bin has a term for each of its rows with each of its columns. A position of -1 gives 0 in place of the pixel.
// Whoever adds the node makes sure that all others are in range.
type SampleRegions struct {
	Combine elem.BinaryOp // Add or Max
}

func (op SampleRegions) String() string { return fmt.Sprint("sample_regions ", op.Combine) }

// Infer implements [Op].
func (op SampleRegions) Infer(_ *Checks, args []Type) []Type {
	arity(args, 6)
	for i, rank := range []int{4, 1, 3, 3, 3, 3} {
		if args[i].Rank() != rank {
			Failf("%v must have rank %d", args[i], rank)
		}
	}
	x, images, rows, columns := oneFloat(args[:1])[0], args[1], args[2], args[4]
	sameDType(Type{DType: dtype.I64}, images, rows, columns)
	sameDType(x, args[3], args[5])
	sameShape(rows, args[3])
	sameShape(columns, args[5])
	sameShape(images, Type{Shape: rows.Shape[:1]}, Type{Shape: columns.Shape[:1]})
	return []Type{{x.DType, shape.Shape{images.Shape[0], rows.Shape[1], columns.Shape[1], x.Shape[3]}}}
}

// Body implements [Composite]. Terms are [regions, bins down, bins across, row taps, column taps, channels].
func (op SampleRegions) Body(b *Builder, args []*Value) []*Value {
	x := args[0]
	down, across := func(v *Value) *Value { return b.Unsqueeze(v, 2, 4) }, func(v *Value) *Value { return b.Unsqueeze(v, 1, 3) }
	rows, columns, none := down(args[2]), across(args[4]), b.Dim(shape.Fixed(-1))
	table := b.Pad(b.Flatten(x, 0, 3), shape.Of(0, 0), shape.Of(1, 0), b.Like(x, 0))
	pixel := b.Add(b.Mul(b.Add(b.Mul(b.Unsqueeze(args[1], 1, 2, 3, 4), b.Dim(x.Shape[1])), rows), b.Dim(x.Shape[2])), columns)
	pixel = b.Select(b.Binary(elem.Equal, b.Binary(elem.Min, rows, columns), none), none, pixel)
	terms := b.Mul(b.Gather(table, pixel, 0), b.Unsqueeze(b.Mul(down(args[3]), across(args[5])), 5))
	if op.Combine == elem.Max {
		return []*Value{b.Reduce(elem.ReduceMax, terms, 3, 4)}
	}
	return []*Value{b.Reduce(elem.ReduceSum, terms, 3, 4)}
}
