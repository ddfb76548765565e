package ir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
)

// GatherAlong picks one element of x for each index: the one that has that index on Axis, and the index's own position
// on the other axes. An index is as for [Gather].
type GatherAlong struct{ Axis int }

func (op GatherAlong) String() string { return fmt.Sprintf("gather_along axis=%d", op.Axis) }

// Infer implements [Op].
func (op GatherAlong) Infer(c *Checks, args []Type) []Type {
	Gather(op).Infer(c, args)
	x, indices := args[0], args[1]
	if indices.Rank() != x.Rank() {
		Failf("the indices %v must have the rank of %v", indices, x)
	}
	for _, other := range array.OtherAxes(x.Rank(), []int{op.Axis}) {
		c.Require("a size of the indexed tensor", x.Shape[other], IsAtLeast, indices.Shape[other])
	}
	return []Type{{x.DType, indices.Shape}}
}

// Body implements [Composite].
func (op GatherAlong) Body(b *Builder, args []*Value) []*Value {
	return []*Value{b.Gather(b.Flatten(args[0], 0, args[0].Rank()), b.offsetsAlong(args[0], args[1], op.Axis), 0)}
}

// ScatterAlong is to [GatherAlong] what [Scatter] is to [Gather].
type ScatterAlong Scatter

func (op ScatterAlong) String() string {
	return strings.Replace(Scatter(op).String(), "scatter", "scatter_along", 1)
}

// Infer implements [Op].
func (op ScatterAlong) Infer(c *Checks, args []Type) []Type {
	arity(args, 3)
	want := GatherAlong{op.Axis}.Infer(c, args[:2])[0]
	sameDType(want, args[2])
	sameShape(want, args[2])
	if op.Combine != 0 {
		isCombiner(op.Combine, want.DType)
	}
	return args[:1]
}

// Body implements [Composite].
func (op ScatterAlong) Body(b *Builder, args []*Value) []*Value {
	x := args[0]
	flat := b.Scatter(b.Flatten(x, 0, x.Rank()), b.offsetsAlong(x, args[1], op.Axis), args[2], 0, op.Combine)
	return []*Value{b.Reshape(flat, x.Shape)}
}

// offsetsAlong returns the row-major offset in x of the element that each index means.
func (b *Builder) offsetsAlong(x, indices *Value, axis int) *Value {
	offsets := b.Mul(b.Positions(indices, x.Shape[axis]), b.Dim(x.Shape[axis+1:].Count()))
	for _, other := range array.OtherAxes(x.Rank(), []int{axis}) {
		steps := b.Mul(b.Iota(indices.Shape[other]), b.Dim(x.Shape[other+1:].Count()))
		offsets = b.Add(offsets, b.Unsqueeze(steps, array.OtherAxes(x.Rank(), []int{other})...))
	}
	return offsets
}

// GatherAlong appends a [GatherAlong].
func (b *Builder) GatherAlong(x, indices *Value, axis int) *Value {
	return b.Shortcut(GatherAlong{x.Axis(axis)}, x, indices)
}

// Shortcut appends a composite that exists only for speed. It appends the body instead if all operands are small, since
// a composite is not folded and says nothing about sizes, and for strings, which no composite takes.
func (b *Builder) Shortcut(op Composite, args ...*Value) *Value {
	const small = 64
	isLarge := func(v *Value) bool { return !shape.Fixed(small).AtLeast(v.Shape.Count()) }
	if args[0].DType != dtype.String && slices.ContainsFunc(args, isLarge) {
		return b.Apply(op, args...)
	}
	op.Infer(&b.Checks, TypesOf(args))
	return op.Body(b, args)[0]
}
