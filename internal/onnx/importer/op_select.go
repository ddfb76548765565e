package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// These operators select elements, so the sizes of their results depend on data.

// whereTrue returns the row-major offsets of the true elements.
func (im *importer) whereTrue(mask *ir.Value) *ir.Value {
	mask = im.flat(mask)
	count := im.sizeOf(im.Shortcut(ir.CountTrue{}, mask), "the number of elements selected")
	return im.Shortcut(ir.WhereTrue{Count: count}, mask)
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
		Trips: rows.Shape[1], Reverse: true,
		Carried: []*ir.Value{im.Iota(rows.Shape[0])}, Scanned: []*ir.Value{im.Transpose(rows)},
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
	if !n.flagOn("sorted") {
		asMet := n.argSort(firsts)
		firsts, inverse = n.Gather(firsts, asMet, 0), n.Gather(n.argSort(asMet), inverse, 0)
	}
	counts := n.Scatter(n.Broadcast(n.Dim(zero), firsts.Shape), inverse, n.Dim(one), 0, elem.Add)
	return []*ir.Value{n.Gather(x, firsts, axis), firsts, inverse, counts}
}
