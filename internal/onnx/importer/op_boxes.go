package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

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

// setting returns an optional input of one element. Exporters also leave one out by making it empty.
func (n *node) setting(i int, otherwise *ir.Value) *ir.Value {
	if !n.has(i) || n.in(i).Shape.Count() == zero {
		return otherwise
	}
	return n.scalar(i)
}

func nonMaxSuppression(n *node) *ir.Value {
	scores := n.ranked(1, 3)
	samples, classes, count := scores.Shape[0], scores.Shape[1], scores.Shape[2]
	coordinates := n.Conform(n.ranked(0, 3), shape.Shape{samples, count, shape.Fixed(4)})
	ranking, eligible := n.rankBoxes(scores, n.setting(4, nil))
	ranked := ranking.Shape[2]
	offsets := n.Add(ranking, n.Mul(n.positions(samples, 0, 3), n.Dim(count)))
	best, kept := suppression{
		importer: n.importer, boxes: n.Gather(n.Flatten(coordinates, 0, 2), offsets, 0), centred: n.flag("center_point_box"),
		maxOverlap: n.setting(3, n.Like(coordinates, 0)),
	}.run(eligible, n.sizeOf(n.Clamp(n.setting(2, n.Dim(zero)), n.Dim(zero), n.Dim(ranked)), "the number of boxes"))

	chosen := n.whereTrue(kept)
	at := n.coordinates(chosen, kept.Shape)
	rowStarts := n.Mul(n.Add(n.Mul(at[0], n.Dim(classes)), at[1]), n.Dim(ranked))
	return n.stack(1, at[0], at[1], n.Gather(n.flat(ranking), n.Add(rowStarts, n.Gather(n.flat(best), chosen, 0)), 0))
}

// rankBoxes lists the boxes of each sample and class, best first, and says which of those are above minScore.
// That may be nil. Most boxes are below it in every class, and are left out before the sort.
func (im *importer) rankBoxes(scores, minScore *ir.Value) (ranking, eligible *ir.Value) {
	byScore := ir.ArgSort{Axis: 2, Descending: true}
	if minScore == nil {
		return im.Apply(byScore, scores), im.Number(dtype.Bool, 1)
	}
	highest := im.Reduce(elem.ReduceMax, scores, 0, 1) // NaN if any is, so that says nothing of the others
	candidates := im.whereTrue(im.Unary(elem.Not, im.Binary(elem.LessEqual, highest, minScore)))
	scores = im.Gather(scores, candidates, 2)
	passed := im.ReduceKeeping(elem.ReduceSum, im.Cast(im.Binary(elem.Greater, scores, minScore), dtype.I64), 2)
	most := im.sizeOf(im.Relu(im.Reduce(elem.ReduceMax, passed, 0, 1, 2)), "the number of boxes")
	order := im.Narrow(im.Apply(byScore, scores), 2, zero, most)
	return im.Gather(candidates, order, 0), im.Binary(elem.Less, im.Iota(most), passed)
}

// A suppression works on all classes of all samples at once. Each trip of its loop keeps the best box that is left
// in each, and drops those that it overlaps.
type suppression struct {
	*importer
	boxes, maxOverlap *ir.Value // boxes [samples, classes, n, 4], best first
	centred           bool
}

// run returns, for each sample, class and trip, the position of the best box that was left, and whether there was one.
//
// The loop carries a merit for each box: n for the first, down to 1 for the last, and 0 once it is dropped. Merits
// are floats because those have the fastest kernels.
func (s suppression) run(eligible *ir.Value, trips shape.Size) (best, kept *ir.Value) {
	all, rows, count := s.boxesFrom(s.boxes, s.centred), s.boxes.Shape[:2], s.boxes.Shape[2]
	s.Require("the most boxes that kn can compare", shape.Fixed(maxExactFloat), ir.IsAtLeast, count)
	dropped := s.Number(dtype.F32, 0)
	stateOf := func(merits *ir.Value) []*ir.Value {
		top := s.ReduceKeeping(elem.ReduceMax, merits, 2)
		return []*ir.Value{s.anyOf(s.is(top, elem.Greater, 0), 0, 1, 2), merits, top}
	}
	merits := s.Select(eligible, s.Cast(s.Sub(s.Dim(count), s.Iota(count)), dtype.F32), dropped)
	spec := ir.LoopSpec{Trips: trips, While: true, SameShapes: true, Carried: stateOf(s.Broadcast(merits, s.boxes.Shape[:3]))}
	rowStarts := s.Mul(s.Unsqueeze(s.Reshape(s.Iota(rows.Count()), rows), 2), s.Dim(count))
	results := s.Loop(spec, func(_ *ir.Value, state, _ []*ir.Value) []*ir.Value {
		merits, top := state[1], state[2]
		best := s.Sub(s.Dim(count), s.Cast(s.Binary(elem.Max, top, s.Like(top, 1)), dtype.I64))
		chosen := s.boxesFrom(s.Gather(s.Flatten(s.boxes, 0, 3), s.Add(rowStarts, best), 0), s.centred)
		merits = s.Select(s.Binary(elem.Less, merits, top), merits, dropped)
		merits = s.Select(s.Binary(elem.Greater, s.overlap(chosen, all), s.maxOverlap), dropped, merits)
		return append(stateOf(merits), s.Squeeze(best, 2), s.Squeeze(s.is(top, elem.Greater, 0), 2))
	})
	return s.moveAxis(results[3], 0, 2), s.moveAxis(results[4], 0, 2)
}
