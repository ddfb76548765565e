package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A tap is a whole position on one axis, held as a float, and how much it counts. The weight may be nil, for 1.
type tap struct{ at, weight *ir.Value }

// tapsAround returns the taps that interpolate at the given positions.
func (im *importer) tapsAround(at *ir.Value, how ir.Interpolation) (taps []tap) {
	const cubicA = -0.75
	if how == ir.Nearest {
		return []tap{{at: im.Unary(elem.Round, at)}}
	}
	below := im.Unary(elem.Floor, at)
	for k := 1 - int(how); k <= int(how); k++ {
		whole := im.plus(below, float64(k))
		taps = append(taps, tap{whole, im.InterpolationWeight(how, cubicA, im.Sub(whole, at))})
	}
	return taps
}

// sample returns a weighted term [..., channels] for each way to choose one tap on every spatial axis of
// x [images, channels, spatial...]. image and the taps broadcast together. A position outside x gives 0.
func (im *importer) sample(x, image *ir.Value, taps [][]tap) (terms []*ir.Value) {
	const maxTerms = 256
	// The table has a row of channels for each position, and a last row of zeros.
	table := im.Flatten(im.Permute(x, append(array.OtherAxes(x.Rank(), []int{1}), 1)...), 0, x.Rank()-1)
	table = im.Pad(table, shape.Of(0, 0), shape.Of(1, 0), im.Like(x, 0))
	counts := make([]int, len(taps))
	for i, list := range taps {
		if counts[i] = len(list); array.Count(counts[:i+1]) > maxTerms {
			unsupportedf("interpolating over %d axes", len(taps))
		}
	}
	for choice, more := make([]int, len(taps)), true; more; more = array.Next(choice, counts) {
		row, inside := image, im.Number(dtype.Bool, 1)
		var weights []*ir.Value
		for i, size := range x.Shape[2:] {
			t := taps[i][choice[i]]
			at := im.Cast(t.at, dtype.I64)
			within := im.Clamp(at, im.Dim(zero), im.Dim(size.Sub(one)))
			row = im.Add(im.Mul(row, im.Dim(size)), within)
			inside = im.Binary(elem.And, inside, im.Binary(elem.Equal, at, within))
			if t.weight != nil {
				weights = append(weights, t.weight)
			}
		}
		term := im.Gather(table, im.Select(inside, row, im.Like(row, -1)), 0)
		if weights != nil {
			term = im.Mul(term, im.Unsqueeze(im.Cast(im.combine(elem.Mul, weights...), x.DType), -1))
		}
		terms = append(terms, term)
	}
	return terms
}

// channelsFirst moves the last axis to second place.
func (im *importer) channelsFirst(y *ir.Value) *ir.Value { return im.moveAxis(y, -1, 1) }

// element returns one position of an axis, which leaves the shape.
func (im *importer) element(x *ir.Value, axis, i int) *ir.Value {
	return im.Squeeze(im.Narrow(x, axis, shape.Fixed(i), one), axis)
}

func gridSample(n *node) *ir.Value {
	x := n.atLeastRanked(0, 3)
	axes, grid := x.Rank()-2, n.wide(n.ranked(1, x.Rank()))
	how, aligned := pick(n, "mode", "linear", interpolations), n.flag("align_corners")
	padding := n.choice("padding_mode", "zeros", "border", "reflection")
	n.Require("the number of coordinates", grid.Size(-1), ir.IsEqual, shape.Fixed(axes))
	n.Require("the batch size of the grid", grid.Shape[0], ir.IsEqual, x.Shape[0])
	taps := make([][]tap, axes)
	for i, size := range x.Shape[2:] {
		// -1 and 1 are the centres of the end elements if corners are aligned, and otherwise their outer edges.
		first, width := -0.5, n.dimAs(grid.DType, size)
		if aligned {
			first, width = 0, n.plus(width, -1)
		}
		at := n.plus(n.Mul(n.plus(n.element(grid, -1, axes-1-i), 1), n.times(width, 0.5)), first)
		bringInside := func(at *ir.Value) *ir.Value {
			if padding == "zeros" {
				return at
			}
			if padding == "reflection" {
				period := n.Clamp(n.times(width, 2), n.Like(at, 1), nil)
				phase := n.Binary(elem.Mod, n.plus(at, -first), period)
				at = n.plus(n.Binary(elem.Min, phase, n.Sub(period, phase)), first)
			}
			return n.Clamp(at, n.Like(at, 0), n.dimAs(at.DType, size.Sub(one)))
		}
		if how != ir.Cubic {
			at = bringInside(at)
		}
		for _, t := range n.tapsAround(at, how) {
			if how == ir.Cubic {
				t.at = bringInside(t.at)
			}
			taps[i] = append(taps[i], t)
		}
	}
	if how != ir.Nearest {
		x = n.floating(x)
	}
	y := n.combine(elem.Add, n.sample(x, n.positions(grid.Shape[0], 0, axes+1), taps)...)
	return n.Cast(n.channelsFirst(y), n.in(0).DType)
}

func affineGrid(n *node) *ir.Value {
	theta, sizes := n.wide(n.ranked(0, 3)), n.shapeOf(n.in(1))
	if len(sizes) < 3 {
		ir.Failf("the size %v has no spatial axes", sizes)
	}
	spatial, aligned := sizes[2:], n.flag("align_corners")
	theta = n.Conform(theta, shape.Of(sizes[0], len(spatial), len(spatial)+1))
	column := func(i int) *ir.Value { return n.Unsqueeze(n.element(theta, 2, i), array.Axes(len(spatial) + 1)[1:]...) }
	grid := column(len(spatial))
	for i, size := range spatial {
		width, last := size, size.Sub(one)
		if aligned { // a lone position is at -1
			width, last = last.Max(one), last.Max(one)
		}
		fromMiddle := n.Sub(n.times(n.positions(size, i, len(spatial)+1), 2), n.Dim(last))
		at := n.Div(n.Cast(fromMiddle, theta.DType), n.dimAs(theta.DType, width))
		grid = n.Add(grid, n.Mul(at, column(len(spatial)-1-i)))
	}
	return n.Cast(grid, n.in(0).DType)
}

// deformConv samples every tap of every window at its own offset, and multiplies those samples by the filters.
func deformConv(n *node) *ir.Value {
	x, filters := n.wide(n.atLeastRanked(0, 3)), n.wide(n.fixed(n.in(1), "the filters"))
	w, axes := n.statedWindow(n.kernelOf(filters)), x.Rank()-2
	groups, offsetGroups := shape.Fixed(n.attrInt("group", 1)), shape.Fixed(n.attrInt("offset_group", 1))
	n.Require("the number of groups", groups.Min(offsetGroups), ir.IsAtLeast, one)
	n.Require("the number of input channels", x.Shape[1], ir.IsEqual, filters.Shape[1].Mul(groups))
	batch, windows, tapCount := x.Shape[0], n.windowCounts(w, x.Shape[2:]), shape.Fixed(w.Taps())
	// Each offset group is an image of its own. Positions are [images, taps, windows].
	images := batch.Mul(offsetGroups)
	perTap := func(input, each int) *ir.Value {
		stated := slices.Concat(shape.Shape{batch, offsetGroups.Mul(tapCount).Mul(shape.Fixed(each))}, windows)
		return n.Reshape(n.Conform(n.wide(n.in(input)), stated), shape.Of(images, tapCount, each, windows.Count()))
	}
	offsets, taps := perTap(2, axes), make([][]tap, axes)
	for i := range taps {
		all := slices.Concat(windows, shape.FromInts(w.Kernel))
		regular := n.Reshape(n.Broadcast(n.TapPositions(w, windows, i), all), shape.Of(windows.Count(), tapCount))
		taps[i] = n.tapsAround(n.Add(n.Cast(n.Transpose(regular), x.DType), n.element(offsets, 2, i)), ir.Linear)
	}
	x = n.Reshape(x, slices.Concat(shape.Shape{images, x.Shape[1].Div(offsetGroups)}, x.Shape[2:]))
	samples := n.combine(elem.Add, n.sample(x, n.positions(images, 0, 3), taps)...)
	if n.has(4) {
		samples = n.Mul(samples, n.Transpose(perTap(4, 1)))
	}
	depth := filters.Shape[1:].Count()
	columns := n.Reshape(n.channelsFirst(samples), shape.Shape{batch, groups, depth, windows.Count()})
	y := n.MatMul(n.Reshape(filters, shape.Shape{groups, filters.Shape[0].Div(groups), depth}), columns)
	y = n.Reshape(y, slices.Concat(shape.Shape{batch, filters.Shape[0]}, windows))
	return n.withBias(n.Cast(y, n.in(0).DType), 3)
}
