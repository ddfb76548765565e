package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

func sequenceEmpty(n *node) []value { return []value{list{dtype: n.attrType("dtype", dtype.F32)}} }

func sequenceConstruct(n *node) []value {
	l := list{n.in(0).DType, n.all()}
	n.itemTypeOf(l) // fails if the element types differ
	return []value{l}
}

func (im *importer) lengthOf(sequence value) shape.Size {
	if l, ok := sequence.(list); ok {
		return shape.Fixed(len(l.items))
	}
	return im.packed(sequence).length()
}

func (im *importer) packed(sequence value) packed { return im.pack(sequence, im.itemTypeOf(sequence)) }

func sequenceLength(n *node) *ir.Value { return n.Dim(n.lengthOf(n.operand(0))) }

// position returns an input that is a position in a sequence, or the default.
func (n *node) position(input int, otherwise shape.Size) *ir.Value {
	if !n.has(input) {
		return n.Dim(otherwise)
	}
	requireIntegers(n.in(input), "the position")
	return n.Cast(n.scalar(input), dtype.I64)
}

// inList returns a sequence and a position in it, counted from its start, if both are known at import.
// The position may be the length if orEnd is set.
func (im *importer) inList(sequence value, position *ir.Value, orEnd bool) (l list, at int, known bool) {
	l, isList := sequence.(list)
	if !isList {
		return l, 0, false
	}
	// Items of several ranks cannot be packed, so the position decides a rank.
	if _, isConstant := im.constant(position); !isConstant && im.itemTypeOf(l).ranks <= 1 {
		return l, 0, false
	}
	if at = im.intOf(position, "the position"); orEnd && at == len(l.items) {
		return l, at, true
	}
	return l, ir.Must(ir.Position(int64(at), len(l.items))), true
}

func (im *importer) itemOf(sequence value, position *ir.Value) *ir.Value {
	if l, at, known := im.inList(sequence, position, false); known {
		return l.items[at]
	}
	return im.itemAt(im.packed(sequence), position)
}

func sequenceAt(n *node) *ir.Value {
	n.operand(1)
	return n.itemOf(n.operand(0), n.position(1, zero))
}

func (im *importer) appendItem(sequence value, item *ir.Value) value {
	t := im.itemTypeOf(sequence).join(im.itemTypeFor(item.Type))
	if l, ok := sequence.(list); ok && l.isShort() {
		return list{t.dtype, append(slices.Clip(l.items), item)}
	}
	p, last := im.pack(sequence, t), im.pack(list{item.DType, []*ir.Value{item}}, t)
	return packed{t, im.Concat(0, p.data, last.data), im.Concat(0, p.dims, last.dims)}
}

func sequenceInsert(n *node) []value {
	sequence, item := n.operand(0), n.in(1)
	if !n.has(2) {
		return []value{n.appendItem(sequence, item)}
	}
	t, position := n.itemTypeOf(sequence).join(n.itemTypeFor(item.Type)), n.position(2, zero)
	if l, at, known := n.inList(sequence, position, true); known && l.isShort() {
		return []value{list{l.dtype, slices.Insert(slices.Clone(l.items), at, item)}}
	}
	p := n.pack(sequence, t)
	position = n.Select(n.is(position, elem.Less, 0), n.Add(position, n.Dim(p.length())), position)
	return []value{n.splice(p, position, 0, n.pack(list{item.DType, []*ir.Value{item}}, t))}
}

func sequenceErase(n *node) []value {
	sequence, position := n.operand(0), n.position(1, shape.Fixed(-1))
	if l, at, known := n.inList(sequence, position, false); known && l.isShort() {
		return []value{list{l.dtype, slices.Delete(slices.Clone(l.items), at, at+1)}}
	}
	p := n.packed(sequence)
	return []value{n.splice(p, n.Positions(position, p.length()), 1, n.pack(list{dtype: p.dtype}, p.itemType))}
}

func concatFromSequence(n *node) *ir.Value {
	axis, newAxis := n.requiredInt("axis"), n.flag("new_axis")
	if l, ok := n.operand(0).(list); ok && newAxis {
		return n.stack(axis, l.items...)
	} else if ok {
		return n.Concat(axis, l.items...)
	}
	p := n.packed(n.operand(0))
	n.Require("the length of the sequence", p.length(), ir.IsAtLeast, one)
	if newAxis {
		return n.moveAxis(n.stackPacked(p), 0, axis)
	}
	return n.concatPacked(p, axis)
}

func splitToSequence(n *node) []value {
	x, keepAxis, each := n.in(0), n.flagOn("keepdims"), one
	axis := x.Axis(n.attrInt("axis", 0))
	if n.has(1) && n.in(1).Rank() > 0 {
		if count, fixed := n.ranked(1, 1).Shape[0].Int(); !fixed || count > maxFolded {
			return []value{n.splitByLengths(x, axis, n.in(1))}
		}
		return []value{list{x.DType, n.splitInto(x, axis, n.countsOf(n.ranked(1, 1), "the sizes of the parts"))}}
	} else if n.has(1) {
		each = n.sizeOf(n.in(1), "the size of a part")
		n.Require("the size of a part", each, ir.IsAtLeast, one)
		// ONNX says to ignore keepdims here, but a size of 1 without it is how PyTorch writes unbind.
		keepAxis = keepAxis || each != one
	}
	length := x.Shape[axis]
	parts := length.Add(each).Sub(one).Div(each)
	count, fixed := parts.Int()
	if !fixed || count > maxFolded {
		return []value{n.splitPacked(x, axis, each, parts, keepAxis)}
	}
	l := list{dtype: x.DType}
	for i := range count {
		start := each.Mul(shape.Fixed(i))
		if l.items = append(l.items, n.Narrow(x, axis, start, each.Min(length.Sub(start)))); !keepAxis {
			l.items[i] = n.Squeeze(l.items[i], axis)
		}
	}
	return []value{l}
}

// splitPacked cuts an axis into count parts of one size, apart from the last, which may be shorter.
func (im *importer) splitPacked(x *ir.Value, axis int, each, count shape.Size, keepAxis bool) packed {
	length := x.Shape[axis]
	full := length.Div(each)
	covered := full.Mul(each)
	grouped := slices.Concat(x.Shape[:axis], shape.Shape{full, each}, x.Shape[axis+1:])
	data := im.flat(im.moveAxis(im.Reshape(im.Narrow(x, axis, zero, covered), grouped), axis, 0))
	item := ir.Type{DType: x.DType, Shape: slices.Delete(grouped, axis, axis+1)}
	if !keepAxis {
		item.Shape = slices.Delete(item.Shape, axis, axis+1)
	}
	t, dims := im.itemTypeFor(item), im.Broadcast(im.sizeVector(item.Shape), shape.Shape{count, shape.Fixed(item.Rank())})
	if covered != length {
		t.sizes[axis] = differs
		data = im.Concat(0, data, im.flat(im.Narrow(x, axis, covered, length.Sub(covered))))
		left := im.Sub(im.Dim(length), im.Mul(im.positions(count, 0, 2), im.Dim(each)))
		dims = im.Select(im.is(im.Iota(dims.Shape[1]), elem.Equal, float64(axis)), im.Binary(elem.Min, dims, left), dims)
	}
	return packed{t, data, dims}
}

// splitByLengths cuts an axis into as many parts as a vector has lengths.
func (im *importer) splitByLengths(x *ir.Value, axis int, lengths *ir.Value) packed {
	requireIntegers(lengths, "the sizes of the parts")
	lengths = im.Cast(lengths, dtype.I64)
	total, outer := x.Shape[axis], x.Shape[:axis].Count()
	outside := im.Binary(elem.Or, im.is(lengths, elem.Less, 0), im.Binary(elem.Greater, lengths, im.Dim(total)))
	im.Require("the number of sizes that are negative or exceed the axis", im.bind(im.sumOf(outside)), ir.IsEqual, zero)
	im.Require("the sum of the sizes", im.bind(im.Reduce(elem.ReduceSum, lengths, 0)), ir.IsEqual, total)
	t := im.itemTypeFor(x.Type)
	t.sizes[axis] = differs
	dims := im.Select(im.is(im.Iota(shape.Fixed(x.Rank())), elem.Equal, float64(axis)), im.Unsqueeze(lengths, 1), im.sizeVector(x.Shape))
	if outer != one {
		rows := im.Reshape(x, shape.Shape{outer.Mul(total), x.Shape[axis+1:].Count()})
		x = im.Scatter(rows, im.flat(im.rowsOfItems(lengths, outer, total)), rows, 0, 0)
	}
	return packed{t, im.flat(x), dims}
}

// sequenceMap gives each trip an item of every sequence, and every tensor whole.
func sequenceMap(n *node) []value {
	body, inputs, length := n.subgraph("body"), n.operandsFrom(0), n.lengthOf(n.operand(0))
	var results []value
	for range body.Outputs {
		results = append(results, list{})
	}
	trip := func(index *ir.Value, results []value) (*ir.Value, []value, []*ir.Value) {
		defer n.enterTrip(index)()
		args, next := slices.Clone(inputs), slices.Clone(results)
		for i, input := range inputs {
			if _, isTensor := input.(*ir.Value); !isTensor {
				n.Require("the length of a sequence", n.lengthOf(input), ir.IsEqual, length)
				args[i] = n.itemOf(input, index)
			}
		}
		for i, item := range asTensors(n.inline(body, args...), "output") {
			next[i] = n.appendItem(results[i], item)
		}
		return nil, next, nil
	}
	first, isList := inputs[0].(list)
	if !isList {
		return n.loop(length, nil, results, trip)
	}
	for i := range first.items {
		_, results, _ = trip(n.Dim(shape.Fixed(i)), results)
	}
	return results
}

func optional(n *node) []value {
	if n.irrelevant("type"); n.has(0) {
		return []value{n.operand(0)}
	}
	return []value{nothing{}}
}

func (n *node) hasElement() bool {
	if !n.has(0) {
		return false
	}
	_, isEmpty := n.operand(0).(nothing)
	return !isEmpty
}

func optionalHasElement(n *node) *ir.Value { return n.Scalar(elem.ScalarOf(n.hasElement())) }

func optionalGetElement(n *node) []value {
	if !n.hasElement() {
		ir.Failf("the optional is empty")
	}
	return []value{n.operand(0)}
}
