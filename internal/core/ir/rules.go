package ir

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
)

// These are the pieces that the type rules of several operations share.

func arity(args []Type, want int) {
	if len(args) != want {
		Failf("it takes %d operands, not %d", want, len(args))
	}
}

func sameDType(args ...Type) {
	for _, t := range args {
		if t.DType != args[0].DType {
			Failf("the element types %v and %v differ; cast one of them", args[0].DType, t.DType)
		}
	}
}

func sameShape(args ...Type) {
	for _, t := range args {
		if !t.Shape.Equal(args[0].Shape) {
			Failf("the shapes %v and %v differ", args[0].Shape, t.Shape)
		}
	}
}

func definedOn(ok bool, t dtype.Type) {
	if !ok {
		Failf("it is not defined on %v", t)
	}
}

func isNumber(t dtype.Type) bool { return t.IsInt() || t.IsFloat() }

func minRank(t Type, rank int) {
	if t.Rank() < rank {
		Failf("%v must have a rank of at least %d", t, rank)
	}
}

// hasAxis checks an attribute, in which axes are never negative.
func hasAxis(t Type, axis int) {
	if axis < 0 || axis >= t.Rank() {
		Failf("axis %d is out of range for rank %d", axis, t.Rank())
	}
}

// WithSize returns t with one size replaced.
func (t Type) WithSize(axis int, size shape.Size) Type {
	t.Shape = slices.Clone(t.Shape)
	t.Shape[axis] = size
	return t
}

func mapSizes[S ~[]shape.Size](sizes S, f func(shape.Size) shape.Size) S {
	mapped := slices.Clone(sizes)
	for i, s := range sizes {
		mapped[i] = f(s)
	}
	return mapped
}
