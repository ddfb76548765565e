package importer

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

func (n *node) poolWindow(x *ir.Value) ir.Window {
	w := n.window(x, n.requiredInts("kernel_shape"))
	// With auto_pad, the formulas that ONNX gives for the two modes come to the same size.
	w.Ceil = n.flag("ceil_mode") && (n.autoPad() == "NOTSET" || n.autoPad() == "")
	return w
}

func averagePool(n *node) *ir.Value {
	x, kind := n.atLeastRanked(0, 3), ir.AveragePool
	if n.flag("count_include_pad") {
		kind = ir.PaddedAveragePool
	}
	return n.Apply(ir.Pool{Kind: kind, Window: n.poolWindow(x)}, x)
}

func maxPool(n *node) []*ir.Value {
	x := n.atLeastRanked(0, 3)
	w, columnMajor := n.poolWindow(x), n.flag("storage_order")
	y := n.Apply(ir.Pool{Kind: ir.MaxPool, Window: w}, x)
	if !n.wants(1) {
		return []*ir.Value{y}
	}
	within, sizes := n.Apply(ir.PoolArgMax{Window: w}, x), x.Shape[2:]
	if none := make(shape.Shape, len(sizes)); w.Before.Equal(none) && w.After.Equal(none) { // so no window is empty
		y = n.Reshape(n.GatherAlong(n.Flatten(x, 2, x.Rank()), n.Flatten(within, 2, x.Rank()), 2), y.Shape)
	}
	if columnMajor {
		positions := n.coordinates(within, sizes)
		within = n.Dim(zero)
		for i, at := range positions {
			within = n.Add(within, n.Mul(at, n.Dim(sizes[:i].Count())))
		}
	}
	planes := n.alignAt(n.Reshape(n.Iota(x.Shape[:2].Count()), x.Shape[:2]), 0, x.Rank())
	return []*ir.Value{y, n.Add(within, n.Mul(planes, n.Dim(sizes.Count())))}
}

// maxUnpool takes the indices as offsets in its result, as MaxPool gave them for an input of that size.
func maxUnpool(n *node) *ir.Value {
	x := n.atLeastRanked(0, 3)
	w := n.statedWindow(n.requiredInts("kernel_shape"))
	sizes := slices.Clone(x.Shape)
	for i, reach := range w.Reach(x.Shape[2:]) {
		sizes[2+i] = reach.Sub(w.Before[i]).Sub(w.After[i])
	}
	if n.has(2) {
		if sizes = n.shapeOf(n.in(2)); len(sizes) != x.Rank() {
			ir.Failf("the output_shape has %d sizes for %d axes", len(sizes), x.Rank())
		}
	}
	zeros := n.Broadcast(n.Like(x, 0), shape.Shape{sizes.Count()})
	return n.Reshape(n.Scatter(zeros, n.Conform(n.in(1), x.Shape), x, 0, 0), sizes)
}

// norm returns the p-norm, given the way in which to sum.
func (im *importer) norm(x *ir.Value, p int, sum func(*ir.Value) *ir.Value) *ir.Value {
	w := im.wide(x)
	switch {
	case p < 1:
		ir.Failf("p is %d, but must be at least 1", p)
	case p == 1:
		w = sum(im.Unary(elem.Abs, w))
	case p == 2:
		w = im.Unary(elem.Sqrt, sum(im.Mul(w, w)))
	default:
		w = sum(im.Binary(elem.Pow, im.Unary(elem.Abs, w), im.Like(w, float64(p))))
		w = im.Binary(elem.Pow, w, im.Like(w, 1/float64(p)))
	}
	return im.Cast(w, x.DType)
}

func lpPool(n *node) *ir.Value {
	x := n.atLeastRanked(0, 3)
	sum := ir.Pool{Kind: ir.SumPool, Window: n.poolWindow(x)}
	return n.norm(x, n.attrInt("p", 2), func(v *ir.Value) *ir.Value { return n.Apply(sum, v) })
}

func spatialAxes(x *ir.Value) []int { return array.Axes(x.Rank())[2:] }

func globalPool(op elem.ReduceOp) lowering {
	return single(func(n *node) *ir.Value {
		x := n.atLeastRanked(0, 2)
		return n.ReduceKeeping(op, x, spatialAxes(x)...)
	})
}

func globalLpPool(n *node) *ir.Value {
	return n.norm(n.atLeastRanked(0, 2), n.attrInt("p", 2), func(v *ir.Value) *ir.Value {
		return n.ReduceKeeping(elem.ReduceSum, v, spatialAxes(v)...)
	})
}
