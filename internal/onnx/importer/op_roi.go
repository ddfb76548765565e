package importer

import (
	"cmp"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// The samples of regions on one axis are [regions, bins, samples]. Every bin has as many as the largest needs, and those
// that it does not need are left out.
const roiRank = 3

// roiEdges returns where the regions [count, 4 or more] start and end on one axis. Their last columns are x1 y1 x2 y2.
func (im *importer) roiEdges(regions *ir.Value, axis int) (start, end *ir.Value) {
	corners := im.Slice(regions, 1, shape.Fixed(-4), regions.Shape[1], 1)
	edge := func(i int) *ir.Value { return im.alignAt(im.element(corners, 1, i), 0, roiRank) }
	return edge(1 - axis), edge(3 - axis)
}

// samplesUpTo returns the numbers of the samples on one axis, given how many each bin needs.
func (im *importer) samplesUpTo(needed *ir.Value) *ir.Value {
	most := im.Clamp(im.Reduce(elem.ReduceMax, im.flat(im.Cast(needed, dtype.I64)), 0), im.Dim(one), nil)
	return im.Cast(im.positions(im.sizeOf(most, "the number of samples"), 2, roiRank), needed.DType)
}

func (im *importer) binNumbers(t dtype.Type, bins int) *ir.Value {
	if bins < 1 {
		ir.Failf("the result must have a height and a width of at least 1")
	}
	return im.Cast(im.positions(shape.Fixed(bins), 1, roiRank), t)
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
		number := n.samplesUpTo(needed)
		within := n.Div(n.plus(n.Binary(elem.Min, number, n.plus(some, -1)), 0.5), some)
		at := n.Add(start, n.Mul(n.Add(n.binNumbers(x.DType, bins), within), bin))
		if n.choice("mode", "avg", "max") == "max" {
			number = n.Like(x, 0)
		}
		taps[axis], count = n.roiTaps(at, n.Binary(elem.Less, number, needed), x.Shape[2+axis]), n.Mul(count, some)
	}
	images := n.Conform(n.in(2), regions.Shape[:1])
	if n.choice("mode", "avg", "max") == "max" { // of the weighted corners, as ONNX defines it
		return n.Cast(n.sampleRegions(elem.Max, x, images, taps), n.in(0).DType)
	}
	return n.Cast(n.Div(n.sampleRegions(elem.Add, x, images, taps), n.alignAt(n.flat(count), 0, x.Rank())), n.in(0).DType)
}

// sampleRegions takes and gives the channels in second place. It has the taps of each axis.
func (im *importer) sampleRegions(combine elem.BinaryOp, x, images *ir.Value, taps [][]tap) *ir.Value {
	args := []*ir.Value{im.moveAxis(x, 1, -1), im.Positions(images, x.Shape[0])}
	for axis, list := range taps {
		var positions, weights []*ir.Value
		for _, t := range list {
			at, none := im.Cast(t.at, dtype.I64), im.Dim(shape.Fixed(-1))
			at = im.Select(im.Binary(elem.Less, at, im.Dim(x.Shape[2+axis])), im.Binary(elem.Max, at, none), none)
			positions, weights = append(positions, at), append(weights, im.Broadcast(cmp.Or(t.weight, im.Like(x, 1)), at.Shape))
		}
		args = append(args, im.Flatten(im.stack(3, positions...), 2, 4), im.Cast(im.Flatten(im.stack(3, weights...), 2, 4), x.DType))
	}
	return im.channelsFirst(im.Apply(ir.SampleRegions{Combine: combine}, args...))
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
			at := n.Add(start, n.Unary(rounding, n.Mul(n.plus(n.binNumbers(bin.DType, count), next), bin)))
			return n.Clamp(at, n.Like(at, 0), n.dimAs(at.DType, x.Shape[2+axis]))
		}
		first, stop := edge(elem.Floor, 0), edge(elem.Ceil, 1)
		at := n.Binary(elem.Min, n.Add(first, n.samplesUpTo(n.Sub(stop, first))), n.plus(stop, -1))
		taps[axis] = []tap{{at: n.Select(n.Binary(elem.Less, first, stop), at, n.Like(at, -1))}}
	}
	return n.Cast(n.sampleRegions(elem.Max, n.wide(x), n.Cast(n.element(regions, 1, 0), dtype.I64), taps), x.DType)
}
