package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// The samples of regions are [regions, bins down, bins across, samples down, samples across]. Every bin has as many
// as the largest needs, and those that it does not need are left out.
const (
	roiRank         = 5
	firstBinAxis    = 1
	firstSampleAxis = 3
)

// roiEdges returns where the regions [count, 4 or more] start and end on one axis. Their last columns are x1 y1 x2 y2.
func (im *importer) roiEdges(regions *ir.Value, axis int) (start, end *ir.Value) {
	corners := im.Slice(regions, 1, shape.Fixed(-4), regions.Shape[1], 1)
	edge := func(i int) *ir.Value { return im.alignAt(im.element(corners, 1, i), 0, roiRank) }
	return edge(1 - axis), edge(3 - axis)
}

// samplesUpTo returns the numbers of the samples on one axis, given how many each bin needs.
func (im *importer) samplesUpTo(needed *ir.Value, axis int) *ir.Value {
	most := im.Clamp(im.Reduce(elem.ReduceMax, im.flat(im.Cast(needed, dtype.I64)), 0), im.Dim(one), nil)
	return im.Cast(im.positions(im.sizeOf(most, "the number of samples"), firstSampleAxis+axis, roiRank), needed.DType)
}

func (im *importer) binNumbers(t dtype.Type, bins, axis int) *ir.Value {
	if bins < 1 {
		ir.Failf("the result must have a height and a width of at least 1")
	}
	return im.Cast(im.positions(shape.Fixed(bins), firstBinAxis+axis, roiRank), t)
}

func roiAlign(n *node) *ir.Value {
	x, regions := n.wide(n.ranked(0, 4)), n.wide(n.ranked(1, 2))
	n.Require("the number of coordinates of a region", regions.Shape[1], ir.IsEqual, shape.Fixed(4))
	regions = n.times(regions, n.attrFloat("spatial_scale", 1))
	shifted := n.opset >= 16 &&
		n.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel"
	if shifted {
		regions = n.plus(regions, -0.5)
	}
	taps, count := make([][]tap, 2), n.Like(x, 1)
	for axis, name := range []string{"output_height", "output_width"} {
		start, end := n.roiEdges(regions, axis)
		length, bins := n.Sub(end, start), n.attrInt(name, 1)
		if !shifted {
			length = n.Clamp(length, n.Like(x, 1), nil)
		}
		bin, needed := n.over(length, float64(bins)), n.Like(x, float64(n.attrInt("sampling_ratio", 0)))
		if n.attrInt("sampling_ratio", 0) <= 0 {
			needed = n.Unary(elem.Ceil, bin)
		}
		some := n.Clamp(needed, n.Like(x, 1), nil)
		// A sample that is not needed repeats the last one, which suits a maximum, and has no weight in an average.
		number := n.samplesUpTo(needed, axis)
		within := n.Div(n.plus(n.Binary(elem.Min, number, n.plus(some, -1)), 0.5), some)
		at := n.Add(start, n.Mul(n.Add(n.binNumbers(x.DType, bins, axis), within), bin))
		if n.choice("mode", "avg", "max") == "max" {
			number = n.Like(x, 0)
		}
		taps[axis], count = n.roiTaps(at, n.Binary(elem.Less, number, needed), x.Shape[2+axis]), n.Mul(count, some)
	}
	images := n.alignAt(n.Positions(n.Conform(n.in(2), regions.Shape[:1]), x.Shape[0]), 0, roiRank)
	terms := n.sample(x, images, taps)
	var y *ir.Value
	if n.choice("mode", "avg", "max") == "max" { // of the weighted corners, as ONNX defines it
		y = n.Reduce(elem.ReduceMax, n.combine(elem.Max, terms...), firstSampleAxis, firstSampleAxis+1)
	} else {
		y = n.sum(n.combine(elem.Add, terms...), firstSampleAxis, firstSampleAxis+1)
		y = n.Div(y, n.alignAt(n.flat(count), 0, y.Rank()))
	}
	return n.Cast(n.channelsFirst(y), n.in(0).DType)
}

// roiTaps moves a sample that is less than one element outside to the edge, and drops one that is further out.
func (im *importer) roiTaps(at, used *ir.Value, size shape.Size) []tap {
	near := im.Binary(elem.Equal, at, im.Clamp(at, im.Like(at, -1), im.dimAs(at.DType, size)))
	at = im.Clamp(at, im.Like(at, 0), im.dimAs(at.DType, size.Sub(one)))
	taps := im.tapsAround(at, ir.Linear)
	for i, t := range taps {
		taps[i].at = im.Select(im.Binary(elem.And, used, near), t.at, im.Like(at, -1))
	}
	return taps
}

// maxRoiPool takes the maximum of the whole elements that each bin touches, or 0 if there are none.
func maxRoiPool(n *node) *ir.Value {
	x, regions, bins := n.ranked(0, 4), n.wide(n.ranked(1, 2)), n.requiredInts("pooled_shape")
	n.Require("the length of a region", regions.Shape[1], ir.IsEqual, shape.Fixed(5))
	n.Require("the length of pooled_shape", shape.Fixed(len(bins)), ir.IsEqual, two)
	scaled := n.times(regions, n.attrFloat("spatial_scale", 1))
	rounded := n.withSignOf(scaled, n.Unary(elem.Floor, n.plus(n.Unary(elem.Abs, scaled), 0.5)))
	taps := make([][]tap, 2)
	for axis, count := range bins {
		start, end := n.roiEdges(rounded, axis)
		bin := n.over(n.Clamp(n.plus(n.Sub(end, start), 1), n.Like(end, 1), nil), float64(count))
		edge := func(rounding elem.UnaryOp, next float64) *ir.Value {
			at := n.Add(start, n.Unary(rounding, n.Mul(n.plus(n.binNumbers(bin.DType, count, axis), next), bin)))
			return n.Clamp(at, n.Like(at, 0), n.dimAs(at.DType, x.Shape[2+axis]))
		}
		first, stop := edge(elem.Floor, 0), edge(elem.Ceil, 1)
		at := n.Binary(elem.Min, n.Add(first, n.samplesUpTo(n.Sub(stop, first), axis)), n.plus(stop, -1))
		taps[axis] = []tap{{at: n.Select(n.Binary(elem.Less, first, stop), at, n.Like(at, -1))}}
	}
	images := n.alignAt(n.Positions(n.Cast(n.element(regions, 1, 0), dtype.I64), x.Shape[0]), 0, roiRank)
	return n.channelsFirst(n.Reduce(elem.ReduceMax, n.sample(x, images, taps)[0], firstSampleAxis, firstSampleAxis+1))
}
