package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// rangeOp counts in sizes where it can, and otherwise computes the count in the graph. Every element fits the type,
// but limit - start need not.
func rangeOp(n *node) *ir.Value {
	start, limit, delta := n.scalar(0), n.scalar(1), n.scalar(2)
	t := start.DType
	if limit.DType != t || delta.DType != t {
		ir.Failf("the start, the limit and the step must have one type")
	}
	if n.isAll(delta, 0) {
		ir.Failf("the step is 0")
	}
	computed := elem.Computed(t)
	if n.opset >= 27 && n.attrType("stash_type", dtype.F32) == dtype.F64 && computed != t {
		computed = dtype.F64
	}
	if !t.IsFloat() {
		return n.progression(start, delta, n.integerCount(start, limit, delta))
	}
	start, limit, delta = n.Cast(start, computed), n.Cast(limit, computed), n.Cast(delta, computed)
	if t == dtype.F16 || n.isAll(start, 0) || n.areModerate(start, limit) {
		return n.Cast(n.floatRange(start, limit, delta), t)
	}
	// Halving is exact for numbers whose distance overflows.
	overflows := n.is(n.Unary(elem.Abs, n.Sub(limit, start)), elem.Equal, math.Inf(1))
	unit := n.Select(overflows, n.Like(start, 2), n.Like(start, 1))
	return n.Cast(n.Mul(n.floatRange(n.Div(start, unit), n.Div(limit, unit), n.Div(delta, unit)), unit), t)
}

// areModerate reports whether scalars are known to be far from the ends of an int64 and a float32, as sizes are.
func (im *importer) areModerate(scalars ...*ir.Value) bool {
	return !slices.ContainsFunc(scalars, func(v *ir.Value) bool {
		if a, ok := im.constant(v); ok {
			return !(math.Abs(a.At(0).Float()) <= ir.MaxBound)
		}
		return im.contents.Fold(v) == nil
	})
}

func (im *importer) floatRange(start, limit, delta *ir.Value) *ir.Value {
	steps := im.Div(im.Cast(im.Sub(limit, start), dtype.F64), im.Cast(delta, dtype.F64))
	return im.progression(start, delta, im.Cast(im.Unary(elem.Ceil, steps), dtype.I64))
}

// integerCount returns the length of a range, or a negative number for an empty one.
func (im *importer) integerCount(start, limit, delta *ir.Value) *ir.Value {
	fits := start.DType.Size() < dtype.I64.Size() || im.areModerate(start, limit, delta)
	start, limit, delta = im.Cast(start, dtype.I64), im.Cast(limit, dtype.I64), im.Cast(delta, dtype.I64)
	direction := im.between(delta, -1, 1)
	if fits {
		// Where the quotient is negative, and truncating differs from rounding up, the range is empty either way.
		return im.Div(im.Sub(im.Add(im.Sub(limit, start), delta), direction), delta)
	}
	// A distance that has wrapped around is right again when it is read as unsigned.
	length := func(v *ir.Value) *ir.Value { return im.Cast(im.Mul(v, direction), dtype.U64) }
	distance := length(im.Sub(limit, start))
	gaps := im.Div(im.Sub(distance, im.Like(distance, 1)), length(delta))
	count := im.plus(im.Cast(im.Binary(elem.Min, gaps, im.Like(gaps, ir.MaxBound)), dtype.I64), 1)
	ahead := im.Select(im.is(delta, elem.Less, 0), im.Binary(elem.Less, limit, start), im.Binary(elem.Less, start, limit))
	return im.Select(ahead, count, im.Like(count, 0))
}

// progression returns start + i*delta for each i below count. Integers that wrap around on the way come back.
func (im *importer) progression(start, delta, count *ir.Value) *ir.Value {
	steps := im.Cast(im.Iota(im.sizeOf(im.Relu(count), "the length of the range")), start.DType)
	if !im.isAll(delta, 1) {
		steps = im.Mul(steps, delta)
	}
	if im.isAll(start, 0) {
		return steps
	}
	return im.Add(steps, start)
}
