package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/shape"
)

// These operators select elements, so the sizes of their results depend on data.

// whereTrue returns the row-major offsets of the true elements.
func (im *importer) whereTrue(mask *ir.Value) *ir.Value {
	mask = im.flat(mask)
	n := mask.Shape[0]
	// Each true element is sent to its number among them, from 1, and all others to 0.
	places := im.Select(mask, im.runningSum(im.Cast(mask, dtype.I64)), im.Dim(zero))
	offsets := im.Scatter(im.Broadcast(im.Dim(zero), shape.Shape{n.Add(one)}), places, im.Iota(n), 0, 0)
	return im.Narrow(offsets, 0, one, im.sizeOf(im.sumOf(mask), "the number of elements selected"))
}

// coordinates returns the position on each axis of row-major offsets.
func (im *importer) coordinates(offsets *ir.Value, sizes shape.Shape) []*ir.Value {
	positions := make([]*ir.Value, len(sizes))
	for axis := len(sizes) - 1; axis > 0; axis-- {
		size := im.Dim(sizes[axis].Max(one))
		positions[axis], offsets = im.Binary(elem.Rem, offsets, size), im.Div(offsets, size)
	}
	positions[0] = offsets
	return positions
}

// stack joins tensors along a new axis.
func (im *importer) stack(axis int, tensors ...*ir.Value) *ir.Value {
	layers := make([]*ir.Value, len(tensors))
	for i, v := range tensors {
		layers[i] = im.Unsqueeze(v, axis)
	}
	return im.Concat(axis, layers...)
}

func nonZero(n *node) *ir.Value {
	x := n.in(0)
	offsets := n.whereTrue(n.Cast(x, dtype.Bool))
	if x.Rank() == 0 {
		return n.Broadcast(n.Dim(zero), shape.Shape{zero, offsets.Shape[0]})
	}
	return n.stack(0, n.coordinates(offsets, x.Shape)...)
}

// alongAxis returns the input and its axis or, if there is no such attribute, the flattened input.
func (n *node) alongAxis() (x *ir.Value, axis int) {
	if !n.hasAttribute("axis") {
		return n.flat(n.in(0)), 0
	}
	return n.in(0), n.in(0).Axis(n.requiredInt("axis"))
}

func compress(n *node) *ir.Value {
	x, axis := n.alongAxis()
	return n.Gather(x, n.whereTrue(n.ranked(1, 1)), axis)
}

func (im *importer) argSort(vector *ir.Value) *ir.Value { return im.Apply(ir.ArgSort{}, vector) }

// sortRows returns the stable, lexicographic order of the rows of a matrix.
func (im *importer) sortRows(rows *ir.Value) *ir.Value {
	if rows.Shape[1] == one {
		return im.argSort(im.flat(rows))
	}
	spec := ir.LoopSpec{
		Trips: rows.Shape[1], Reverse: true, Carried: []*ir.Value{im.Iota(rows.Shape[0])}, Scanned: []*ir.Value{im.Transpose(rows)},
	}
	return im.Loop(spec, func(_ *ir.Value, order, column []*ir.Value) []*ir.Value {
		return []*ir.Value{im.Gather(order[0], im.argSort(im.Gather(column[0], order[0], 0)), 0)}
	})[0]
}

func unique(n *node) []*ir.Value {
	x, axis := n.alongAxis()
	rows := n.Flatten(n.moveAxis(x, axis, 0), 1, x.Rank())
	order, steps := n.sortRows(rows), n.Iota(rows.Shape[0])
	sorted := n.Gather(rows, order, 0)
	previous := n.Gather(sorted, n.plus(steps, -1), 0)
	isFirst := n.Binary(elem.Or, n.is(steps, elem.Equal, 0), n.anyOf(n.Binary(elem.NotEqual, sorted, previous), 1))
	firsts := n.Gather(order, n.whereTrue(isFirst), 0)
	inverse := n.Scatter(steps, order, n.plus(n.runningSum(n.Cast(isFirst, dtype.I64)), -1), 0, 0)
	if n.attrInt("sorted", 1) == 0 {
		asMet := n.argSort(firsts)
		firsts, inverse = n.Gather(firsts, asMet, 0), n.Gather(n.argSort(asMet), inverse, 0)
	}
	counts := n.Scatter(n.Broadcast(n.Dim(zero), firsts.Shape), inverse, n.Dim(one), 0, elem.Add)
	return []*ir.Value{n.Gather(x, firsts, axis), firsts, inverse, counts}
}

// boxes has the lower and upper edges on two axes, and the area, each as a tensor of its own.
type boxes struct {
	lo, hi [2]*ir.Value
	area   *ir.Value
}

// boxesFrom reads the last axis of coordinates: two corners in any order, or a centre and an extent.
func (im *importer) boxesFrom(coordinates *ir.Value, centred bool) (b boxes) {
	columns := im.splitInto(coordinates, -1, shape.Shape{one, one, one, one})
	for i := range 2 {
		p, q := im.Squeeze(columns[i], -1), im.Squeeze(columns[i+2], -1)
		if b.lo[i], b.hi[i] = im.Binary(elem.Min, p, q), im.Binary(elem.Max, p, q); centred {
			b.lo[i], b.hi[i] = im.Sub(p, im.times(q, 0.5)), im.Add(p, im.times(q, 0.5))
		}
	}
	b.area = im.Mul(im.Sub(b.hi[0], b.lo[0]), im.Sub(b.hi[1], b.lo[1]))
	return b
}

// overlap returns the intersection over the union, which is NaN for two empty boxes.
func (im *importer) overlap(a, b boxes) *ir.Value {
	side := func(i int) *ir.Value {
		return im.Relu(im.Sub(im.Binary(elem.Min, a.hi[i], b.hi[i]), im.Binary(elem.Max, a.lo[i], b.lo[i])))
	}
	shared := im.Mul(side(0), side(1))
	return im.Div(shared, im.Sub(im.Add(a.area, b.area), shared))
}

// setting returns an optional input of one element, or nil. Exporters also leave one out by making it empty.
func (n *node) setting(i int) *ir.Value {
	if !n.has(i) || n.in(i).Shape.Count() == zero {
		return nil
	}
	return n.scalar(i)
}

// nonMaxSuppression works on all classes of all samples at once. Each trip of its loop keeps the best box that is
// left in each, and drops those that it overlaps.
func nonMaxSuppression(n *node) *ir.Value {
	scores, centred := n.ranked(1, 3), n.flag("center_point_box")
	samples, classes, count := scores.Shape[0], scores.Shape[1], scores.Shape[2]
	coordinates := n.Conform(n.ranked(0, 3), shape.Shape{samples, count, shape.Fixed(4)})
	limit, maxOverlap := n.Dim(zero), n.Like(coordinates, 0)
	if v := n.setting(2); v != nil {
		limit = v
	}
	if v := n.setting(3); v != nil {
		maxOverlap = v
	}
	order, eligible := n.Apply(ir.ArgSort{Axis: 2, Descending: true}, scores), n.Number(dtype.Bool, 1)
	if minScore := n.setting(4); minScore != nil {
		passed := n.ReduceKeeping(elem.ReduceSum, n.Cast(n.Binary(elem.Greater, scores, minScore), dtype.I64), 2)
		most := n.sizeOf(n.Relu(n.Reduce(elem.ReduceMax, passed, array.Axes(3)...)), "the number of boxes")
		order, eligible = n.Narrow(order, 2, zero, most), n.Binary(elem.Less, n.Iota(most), passed)
	}
	sorted := n.Gather(n.Flatten(coordinates, 0, 2), n.Add(order, n.Mul(n.positions(samples, 0, 3), n.Dim(count))), 0)
	trips := n.sizeOf(n.Clamp(limit, n.Dim(zero), n.Dim(order.Shape[2])), "the number of boxes to keep")
	best, kept := n.suppress(sorted, centred, n.Broadcast(eligible, order.Shape), trips, maxOverlap)

	offsets := n.whereTrue(kept)
	at := n.coordinates(offsets, kept.Shape)
	row := n.Add(n.Mul(at[0], n.Dim(classes)), at[1])
	box := n.Gather(n.flat(order), n.Add(n.Mul(row, n.Dim(order.Shape[2])), n.Gather(n.flat(best), offsets, 0)), 0)
	return n.stack(1, at[0], at[1], box)
}

// suppress takes boxes [samples, classes, n, 4] in order of merit. It returns, for each sample, class and trip, the
// position of the best box that was left, and whether there was one.
func (im *importer) suppress(sorted *ir.Value, centred bool, alive *ir.Value, trips shape.Size, maxOverlap *ir.Value) (best, kept *ir.Value) {
	all, rows, count := im.boxesFrom(sorted, centred), alive.Shape[:2], alive.Shape[2]
	rowStarts := im.Mul(im.Unsqueeze(im.Reshape(im.Iota(rows.Count()), rows), 2), im.Dim(count))
	spec := ir.LoopSpec{Trips: trips, While: true, SameShapes: true, Carried: []*ir.Value{im.anyOf(alive, 0, 1, 2), alive}}
	results := im.Loop(spec, func(_ *ir.Value, carried, _ []*ir.Value) []*ir.Value {
		alive := carried[1]
		best := im.ReduceKeeping(elem.ArgMax, im.Cast(alive, dtype.U8), 2)
		offsets := im.Add(rowStarts, best)
		chosen := im.boxesFrom(im.Gather(im.Flatten(sorted, 0, 3), offsets, 0), centred)
		apart := im.Unary(elem.Not, im.Binary(elem.Greater, im.overlap(chosen, all), maxOverlap))
		left := im.Binary(elem.And, im.Binary(elem.And, alive, apart), im.Binary(elem.Greater, im.Iota(count), best))
		return []*ir.Value{im.anyOf(left, 0, 1, 2), left, im.Squeeze(best, 2), im.Squeeze(im.Gather(im.flat(alive), offsets, 0), 2)}
	})
	return im.moveAxis(results[2], 0, 2), im.moveAxis(results[3], 0, 2)
}
