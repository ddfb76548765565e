package importer

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/shape"
)

// concat lets an operand of length 0 have any other sizes, as ONNX Runtime does. Callers rely on that for the first,
// empty cache of a decoder.
func concat(n *node) *ir.Value {
	// PyTorch lets an empty vector join a tensor of any rank, and exports it that way.
	parts := without(n.all(), func(v *ir.Value) bool { return v.Shape.Equal(shape.Shape{zero}) })
	axis := parts[0].Axis(n.requiredInt("axis"))
	if slices.ContainsFunc(parts, func(v *ir.Value) bool { return v.Rank() != parts[0].Rank() || v.DType != parts[0].DType }) ||
		mismatch(parts, axis) == zero {
		return n.Concat(axis, parts...)
	}
	parts = without(parts, func(v *ir.Value) bool { return v.Shape[axis] == zero })
	differ := mismatch(parts, axis)
	if _, known := differ.Int(); known {
		return n.Concat(axis, parts...)
	}
	dependsOnData := func(v *ir.Value) bool { return variant.AskAtLeast(v.Shape[axis], differ, n.origins) == nil }
	if slices.ContainsFunc(parts, dependsOnData) {
		return n.Concat(axis, n.refitted(parts, axis)...)
	}
	// The graph for sizes that match is the plain one, in which a cache can grow in place. Other runs get a variant.
	const what = "the length of an operand whose other sizes do not match"
	return n.Concat(axis, without(parts, func(v *ir.Value) bool {
		if v.Shape[axis].AtLeast(one) || n.assumeAtLeast(what, v.Shape[axis], differ) {
			return false
		}
		n.Require(what, v.Shape[axis], ir.IsEqual, zero)
		return true
	})...)
}

// without leaves out the values that are empty, but keeps the first if all are.
func without(parts []*ir.Value, isEmpty func(*ir.Value) bool) []*ir.Value {
	if kept := slices.DeleteFunc(slices.Clone(parts), isEmpty); len(kept) > 0 {
		return kept
	}
	return parts[:1]
}

// mismatch is 0 if values of one rank have the same sizes beside an axis, and otherwise 1.
func mismatch(parts []*ir.Value, axis int) (differ shape.Size) {
	for _, v := range parts[1:] {
		for i, size := range v.Shape {
			if i != axis {
				differ = differ.Max(distance(size, parts[0].Shape[i]))
			}
		}
	}
	return differ.Min(one)
}

func distance(a, b shape.Size) shape.Size { return a.Sub(b).Max(b.Sub(a)) }

// refitted gives the values that may be empty on an axis the other sizes of one that cannot be, if there is one.
func (im *importer) refitted(parts []*ir.Value, axis int) []*ir.Value {
	filled := slices.IndexFunc(parts, func(v *ir.Value) bool { return v.Shape[axis].AtLeast(one) })
	for i, v := range parts {
		if filled < 0 || v.Shape[axis].AtLeast(one) {
			continue
		}
		sizes, counts := parts[filled].WithSize(axis, v.Shape[axis]).Shape, v.Shape[axis].Min(one)
		for j, size := range v.Shape {
			im.Require("a size on an axis that is not joined", size.Mul(counts), ir.IsEqual, sizes[j].Mul(counts))
		}
		parts[i] = im.Reshape(v, sizes)
	}
	return parts
}
