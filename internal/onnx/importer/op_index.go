package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// gather takes a single constant position as a slice, which is a view.
func gather(n *node) *ir.Value {
	x, indices := n.in(0), n.in(1)
	axis := x.Axis(n.attrInt("axis", 0))
	gathered := n.Gather(x, indices, axis)
	if indices.Shape.Count() != one || gathered.Shape.Count() == zero {
		return gathered
	}
	index, ok := n.constant(indices)
	if !ok {
		return gathered
	}
	at := shape.Fixed(toInt(index.At(0).Int()))
	if size, fixed := x.Shape[axis].Int(); fixed {
		at = shape.Fixed(ir.Must(ir.Position(index.At(0).Int(), size)))
	} else if !at.AtLeast(zero) {
		at = at.Add(x.Shape[axis])
	}
	return n.Reshape(n.Narrow(x, axis, at, one), gathered.Shape)
}

func gatherElements(n *node) *ir.Value { return n.GatherAlong(n.in(0), n.in(1), n.attrInt("axis", 0)) }

// offsetsND returns the row-major offsets, among the first axes of x, of the index tuples along the last axis of
// indices, and the number of those axes. The first batch axes of the two are shared.
func (im *importer) offsetsND(x, indices *ir.Value, batch int) (offsets *ir.Value, axes int) {
	depth := im.intOf(im.Dim(indices.Size(-1)), "the length of an index")
	if batch < 0 || batch >= indices.Rank() || batch+depth > x.Rank() {
		ir.Failf("indices %v with %d batch axes do not fit %v", indices.Type, batch, x.Type)
	}
	rank := indices.Rank() - 1
	offsets = im.Dim(zero)
	for axis, size := range x.Shape[:batch+depth] {
		var at *ir.Value
		if axis < batch {
			im.Require("a batch size of the indices", indices.Shape[axis], ir.IsEqual, size)
			at = im.positions(indices.Shape[axis], axis, rank)
		} else {
			at = im.Positions(im.element(indices, -1, axis-batch), size)
		}
		if axis > 0 {
			at = im.Add(im.Mul(offsets, im.Dim(size)), at)
		}
		offsets = at
	}
	return im.Broadcast(offsets, indices.Shape[:rank]), batch + depth
}

func gatherND(n *node) *ir.Value {
	offsets, axes := n.offsetsND(n.in(0), n.in(1), n.attrInt("batch_dims", 0))
	return n.Gather(n.Flatten(n.in(0), 0, axes), offsets, 0)
}

// reducing applies a scatter to inputs 0 and 2, with the node's reduction.
func (n *node) reducing(scatter func(x, updates *ir.Value, combine elem.BinaryOp) *ir.Value) *ir.Value {
	combiners := map[string]elem.BinaryOp{"add": elem.Add, "mul": elem.Mul, "min": elem.Min, "max": elem.Max}
	x, updates, combine := n.in(0), n.in(2), pick(n, "reduction", "none", combiners)
	if combine == 0 || x.DType != dtype.Bool || updates.DType != dtype.Bool {
		return scatter(x, updates, combine)
	}
	if combine == elem.Add { // an or, where a sum of 256 trues would wrap around
		combine = elem.Max
	}
	return n.Cast(scatter(n.Cast(x, dtype.U8), n.Cast(updates, dtype.U8), combine), dtype.Bool)
}

func (im *importer) scatterND(x, indices, updates *ir.Value, combine elem.BinaryOp) *ir.Value {
	offsets, axes := im.offsetsND(x, indices, 0)
	updates = im.Conform(updates, slices.Concat(offsets.Shape, x.Shape[axes:]))
	return im.Reshape(im.Scatter(im.Flatten(x, 0, axes), offsets, updates, 0, combine), x.Shape)
}

func scatterND(n *node) *ir.Value {
	return n.reducing(func(x, updates *ir.Value, combine elem.BinaryOp) *ir.Value {
		return n.scatterND(x, n.in(1), updates, combine)
	})
}

func (im *importer) scatterAlong(x, indices, updates *ir.Value, axis int, combine elem.BinaryOp) *ir.Value {
	return im.Shortcut(ir.ScatterAlong{Axis: x.Axis(axis), Combine: combine}, x, indices, im.Conform(updates, indices.Shape))
}

func scatterElements(n *node) *ir.Value {
	return n.reducing(func(x, updates *ir.Value, combine elem.BinaryOp) *ir.Value {
		return n.scatterAlong(x, n.in(1), updates, n.attrInt("axis", 0), combine)
	})
}

// tensorScatter writes new positions into a key/value cache, from a start of its own for each sample.
func tensorScatter(n *node) *ir.Value {
	cache, update := n.in(0), n.ranked(1, n.in(0).Rank())
	axis := cache.Axis(n.attrInt("axis", -2))
	if axis == 0 {
		ir.Failf("axis 0 is the batch, and cannot be the sequence")
	}
	at := n.positions(update.Shape[axis], axis, axis+1)
	if n.has(2) {
		at = n.Add(at, n.alignAt(n.Conform(n.in(2), cache.Shape[:1]), 0, axis+1))
	}
	if n.choice("mode", "linear", "circular") == "circular" {
		at = n.Binary(elem.Mod, at, n.Dim(cache.Shape[axis]))
	}
	rows := n.alignAt(n.Reshape(n.Iota(cache.Shape[:axis].Count()), cache.Shape[:axis]), 0, axis+1)
	offsets := n.Add(n.Mul(rows, n.Dim(cache.Shape[axis])), n.Positions(at, cache.Shape[axis]))
	update = n.Conform(update, slices.Concat(offsets.Shape, cache.Shape[axis+1:]))
	return n.Reshape(n.Scatter(n.Flatten(cache, 0, axis+1), offsets, update, 0, 0), cache.Shape)
}

// oneHot gives a row with nothing set for an index out of range.
func oneHot(n *node) *ir.Value {
	indices, depth := n.Cast(n.in(0), dtype.I64), n.sizeOf(n.Cast(n.in(1), dtype.I64), "the depth")
	values := n.splitInto(n.ranked(2, 1), 0, shape.Shape{one, one})
	axis := n.attrInt("axis", -1)
	indices = n.Unsqueeze(n.Select(n.is(indices, elem.Less, 0), n.Add(indices, n.Dim(depth)), indices), axis)
	hot := n.Binary(elem.Equal, indices, n.positions(depth, indices.Axis(axis), indices.Rank()))
	return n.Select(hot, values[1], values[0])
}

func eyeLike(n *node) *ir.Value {
	x := n.ranked(0, 2)
	return n.Cast(n.is(n.Diagonals(x), elem.Equal, float64(n.attrInt("k", 0))), n.attrType("dtype", x.DType))
}

func trilu(n *node) *ir.Value {
	k := n.Dim(zero)
	if n.has(1) {
		k = n.scalar(1)
	}
	return n.Shortcut(ir.Triangle{Upper: n.flagOn("upper")}, n.in(0), k)
}

func reverseSequence(n *node) *ir.Value {
	x := n.atLeastRanked(0, 2)
	order := []int{n.attrInt("time_axis", 0), n.attrInt("batch_axis", 1)}
	if !array.IsPermutation(order, 2) {
		ir.Failf("the time and batch axes must be 0 and 1, in either order")
	}
	order = append(order, array.Axes(x.Rank())[2:]...)
	return n.Permute(n.reverseWithin(n.Permute(x, order...), n.in(1)), order...)
}

// reverseWithin reverses the first lengths[b] steps of each sample b of x [time, batch, ...].
func (im *importer) reverseWithin(x, lengths *ir.Value) *ir.Value {
	lengths = im.Conform(im.Cast(lengths, dtype.I64), x.Shape[1:2])
	// A negative length becomes one that is too long, so that both fail the run as an index out of range.
	lengths = im.Select(im.is(lengths, elem.Less, 0), im.Dim(x.Shape[0].Add(one)), lengths)
	step := im.positions(x.Shape[0], 0, 2)
	source := im.Select(im.Binary(elem.Less, step, lengths), im.Sub(im.plus(lengths, -1), step), step)
	return im.Gather(im.Flatten(x, 0, 2), im.Add(im.Mul(source, im.Dim(x.Shape[1])), im.Iota(x.Shape[1])), 0)
}
