package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A reducer combines x along axes, which leave the shape.
type reducer func(im *importer, x *ir.Value, axes []int) *ir.Value

func reduction(reduce reducer) lowering {
	return single(func(n *node) *ir.Value {
		x := n.in(0)
		axes, noop := x.Axes(n.intsFrom("axes", 1)), n.flag("noop_with_empty_axes")
		if len(axes) == 0 && !noop {
			axes = array.Axes(x.Rank())
		}
		axes = slices.Compact(slices.Sorted(slices.Values(axes)))
		return n.keepAxes(n.Cast(reduce(n.importer, x, axes), x.DType), axes...)
	})
}

func (n *node) keepAxes(reduced *ir.Value, axes ...int) *ir.Value {
	if !n.flagOn("keepdims") {
		return reduced
	}
	return n.Unsqueeze(reduced, axes...)
}

func plainReduction(op elem.ReduceOp) lowering {
	return reduction(func(im *importer, x *ir.Value, axes []int) *ir.Value {
		if len(axes) == 0 {
			return x
		}
		return im.Reduce(op, x, axes...)
	})
}

// floating returns x in a type that has roots and logarithms.
func (im *importer) floating(x *ir.Value) *ir.Value {
	if x.DType.IsFloat() {
		return im.wide(x)
	}
	return im.Cast(x, dtype.F64)
}

func (im *importer) sum(x *ir.Value, axes ...int) *ir.Value {
	return im.Reduce(elem.ReduceSum, x, axes...)
}

func reduceL1(im *importer, x *ir.Value, axes []int) *ir.Value {
	return im.sum(im.Unary(elem.Abs, x), axes...)
}

func reduceSumSquare(im *importer, x *ir.Value, axes []int) *ir.Value {
	x = im.wide(x)
	return im.sum(im.Mul(x, x), axes...)
}

func reduceL2(im *importer, x *ir.Value, axes []int) *ir.Value {
	return im.Unary(elem.Sqrt, reduceSumSquare(im, im.floating(x), axes))
}

func reduceLogSum(im *importer, x *ir.Value, axes []int) *ir.Value {
	return im.Unary(elem.Log, im.sum(im.floating(x), axes...))
}

// reduceLogSumExp takes out the maximum, so that nothing overflows, unless that is itself infinite.
func reduceLogSumExp(im *importer, x *ir.Value, axes []int) *ir.Value {
	x = im.floating(x)
	top := im.Reduce(elem.ReduceMax, x, axes...)
	top = im.Select(im.is(im.Unary(elem.Abs, top), elem.Equal, math.Inf(1)), im.Like(x, 0), top)
	return im.Add(reduceLogSum(im, im.Unary(elem.Exp, im.Sub(x, im.Unsqueeze(top, axes...))), axes), top)
}

func argReduction(op elem.ReduceOp) lowering {
	return single(func(n *node) *ir.Value {
		x := n.in(0)
		axis := x.Axis(n.attrInt("axis", 0))
		if n.flag("select_last_index") {
			return n.keepAxes(n.Sub(n.Dim(x.Shape[axis].Sub(one)), n.Reduce(op, n.Flip(x, axis), axis)), axis)
		}
		return n.keepAxes(n.Reduce(op, x, axis), axis)
	})
}

func cumulative(op elem.BinaryOp, neutral float64) lowering {
	return single(func(n *node) *ir.Value {
		x := n.in(0)
		axis, reverse := x.Axis(n.intOf(n.in(1), "the axis")), n.flag("reverse")
		if reverse {
			x = n.Flip(x, axis)
		}
		if n.flag("exclusive") {
			before := make(shape.Shape, x.Rank())
			before[axis] = one
			x = n.Narrow(n.Pad(x, before, make(shape.Shape, x.Rank()), n.Like(x, neutral)), axis, zero, x.Shape[axis])
		}
		if x = n.Apply(ir.Cumulative{Op: op, Axis: axis}, x); reverse {
			return n.Flip(x, axis)
		}
		return x
	})
}

func topK(n *node) []*ir.Value {
	x := n.in(0)
	axis := x.Axis(n.attrInt("axis", -1))
	var k shape.Size
	if n.opset < 10 {
		k = shape.Fixed(n.requiredInt("k"))
	} else {
		k = n.sizeOf(n.in(1), "k")
	}
	n.irrelevant("sorted") // any order will do where it is 0
	n.Require("the size of the axis", x.Shape[axis], ir.IsAtLeast, k)
	order := n.Narrow(n.Apply(ir.ArgSort{Axis: axis, Descending: n.flagOn("largest")}, x), axis, zero, k)
	return []*ir.Value{n.GatherAlong(x, order, axis), order}
}
