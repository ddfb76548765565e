package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// TopK is the first Count positions that an [ArgSort] gives.
type TopK struct {
	ArgSort
	Count shape.Size
}

func (op TopK) String() string {
	return fmt.Sprintf("top_k axis=%d descending=%t count=%v", op.Axis, op.Descending, op.Count)
}

// Infer implements [Op].
func (op TopK) Infer(c *Checks, args []Type) []Type {
	all := op.ArgSort.Infer(c, args)[0]
	c.Require("the size of the axis", all.Shape[op.Axis], IsAtLeast, op.Count)
	return []Type{all.WithSize(op.Axis, op.Count)}
}

// MapSizes implements [SizedOp].
func (op TopK) MapSizes(f func(shape.Size) shape.Size) Op { return TopK{op.ArgSort, f(op.Count)} }

// Body implements [Composite].
func (op TopK) Body(b *Builder, args []*Value) []*Value {
	return []*Value{b.Narrow(b.Apply(op.ArgSort, args[0]), op.Axis, zero, op.Count)}
}

// CountTrue gives the number of true elements in a vector of bools, as an i64 scalar.
type CountTrue struct{}

func (CountTrue) String() string { return "count_true" }

// Infer implements [Op].
func (CountTrue) Infer(_ *Checks, args []Type) []Type {
	if arity(args, 1); args[0].DType != dtype.Bool || args[0].Rank() != 1 {
		Failf("the mask must be a vector of bools, not %v", args[0])
	}
	return []Type{{DType: dtype.I64}}
}

// Body implements [Composite].
func (CountTrue) Body(b *Builder, args []*Value) []*Value {
	return []*Value{b.Reduce(elem.ReduceSum, b.Cast(args[0], dtype.I64), 0)}
}

// WhereTrue gives the i64 positions of the true elements in a vector of bools. Count is what [CountTrue] gives.
type WhereTrue struct{ Count shape.Size }

func (op WhereTrue) String() string { return fmt.Sprint("where_true count=", op.Count) }

// Infer implements [Op].
func (op WhereTrue) Infer(c *Checks, args []Type) []Type {
	CountTrue{}.Infer(c, args)
	return []Type{{dtype.I64, shape.Shape{op.Count}}}
}

// MapSizes implements [SizedOp].
func (op WhereTrue) MapSizes(f func(shape.Size) shape.Size) Op { return WhereTrue{f(op.Count)} }

// Body implements [Composite]. Each true element is sent to its number among them, from 1, and all others to 0.
func (op WhereTrue) Body(b *Builder, args []*Value) []*Value {
	mask, n := args[0], args[0].Shape[0]
	places := b.Select(mask, b.Apply(Cumulative{Op: elem.Add}, b.Cast(mask, dtype.I64)), b.Dim(zero))
	offsets := b.Scatter(b.Broadcast(b.Dim(zero), shape.Shape{n.Add(one)}), places, b.Iota(n), 0, 0)
	return []*Value{b.Narrow(offsets, 0, one, op.Count)}
}
