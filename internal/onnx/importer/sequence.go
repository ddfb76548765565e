package importer

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A list is a sequence whose items are known at import. It costs nothing when the graph runs.
type list struct {
	dtype dtype.Type // not valid while it is left to the first item
	items []*ir.Value
}

func (l list) String() string {
	return fmt.Sprintf("a sequence of %d %v tensors", len(l.items), l.dtype)
}

// isShort reports whether a change may copy the list. A long one is packed instead, or a chain of changes would take
// the square of its length to import.
func (l list) isShort() bool { return len(l.items) <= maxFolded }

// packed is a sequence whose length, or a position in which, only the run can tell. Its items have one rank.
type packed struct {
	itemType
	data *ir.Value // the elements of all items, one after another
	dims *ir.Value // i64 [items, rank]
}

func (p packed) String() string { return fmt.Sprintf("a sequence of %v tensors", p.dtype) }

func (p packed) length() shape.Size { return p.dims.Shape[0] }

// nothing is an optional without an element. One with an element is that element.
type nothing struct{}

func (nothing) String() string { return "an empty optional" }

// An itemType is what all items of a sequence have in common.
type itemType struct {
	dtype dtype.Type
	// sizes has differs for an axis on which the items may differ. It means nothing unless ranks is 1.
	sizes shape.Shape
	ranks int // how many the items have between them: 0, 1, or more
}

var differs = shape.Fixed(-1)

func (t itemType) equal(u itemType) bool { return t.ranks == u.ranks && t.sizes.Equal(u.sizes) }

func (t itemType) join(u itemType) itemType {
	switch {
	case t.dtype != u.dtype && t.dtype.Valid():
		ir.Failf("a sequence cannot hold both %v and %v", t.dtype, u.dtype)
	case t.ranks == 0:
		return u
	case u.ranks == 0:
		return t
	case t.ranks > 1 || u.ranks > 1 || len(t.sizes) != len(u.sizes):
		return itemType{dtype: t.dtype, ranks: 2}
	}
	t.sizes = slices.Clone(t.sizes)
	for axis, size := range u.sizes {
		if size != t.sizes[axis] {
			t.sizes[axis] = differs
		}
	}
	return t
}

// itemTypeFor keeps only sizes that follow from those of the graph's inputs, as others may belong to one trip of a loop.
func (im *importer) itemTypeFor(t ir.Type) itemType {
	sizes := slices.Clone(t.Shape)
	for axis, size := range sizes {
		if slices.ContainsFunc(size.Symbols(), func(name string) bool { return !im.origins.Symbols[name] }) {
			sizes[axis] = differs
		}
	}
	return itemType{t.DType, sizes, 1}
}

func (im *importer) itemTypeOf(sequence value) itemType {
	if p, ok := sequence.(packed); ok {
		return p.itemType
	}
	l, ok := sequence.(list)
	if !ok {
		ir.Failf("an input must be a sequence, not %v", sequence)
	}
	t := itemType{dtype: l.dtype}
	for _, item := range l.items {
		t = t.join(im.itemTypeFor(item.Type))
	}
	return t
}

// pack returns a sequence in packed form, as one of items of the given type.
func (im *importer) pack(sequence value, t itemType) packed {
	if t.ranks > 1 {
		dataDecidesf("the items of a sequence differ in rank, and its length or a position depends on data")
	} else if t.ranks == 0 {
		ir.Failf("the sequence is empty")
	}
	if p, ok := sequence.(packed); ok {
		return packed{t, p.data, p.dims}
	}
	data := []*ir.Value{im.Const(array.Over(t.dtype, nil, 0))}
	dims := []*ir.Value{im.Const(array.Over(dtype.I64, nil, 0, len(t.sizes)))}
	for _, item := range sequence.(list).items {
		data, dims = append(data, im.flat(item)), append(dims, im.Unsqueeze(im.sizeVector(item.Shape), 0))
	}
	return packed{t, im.Concat(0, data...), im.Concat(0, dims...)}
}

// startOf returns where the elements of the item at a position start. The position may be the length.
func (im *importer) startOf(p packed, position *ir.Value) shape.Size {
	counts := im.Reduce(elem.ReduceProd, p.dims, 1)
	isBefore := im.Binary(elem.Less, im.Iota(p.length()), position)
	return im.bind(im.Reduce(elem.ReduceSum, im.Select(isBefore, counts, im.Like(counts, 0)), 0))
}

// itemSizes returns the sizes that the items of p share, and takes the others from a vector.
func (im *importer) itemSizes(p packed, dims *ir.Value) shape.Shape {
	sizes := slices.Clone(p.sizes)
	for axis, size := range sizes {
		if size == differs {
			sizes[axis] = im.bind(im.elementAt(dims, axis))
		}
	}
	return sizes
}

func (im *importer) itemAt(p packed, position *ir.Value) *ir.Value {
	if !slices.Contains(p.sizes, differs) {
		return im.Gather(im.Reshape(p.data, slices.Concat(shape.Shape{p.length()}, p.sizes)), position, 0)
	}
	position = im.Positions(position, p.length())
	sizes := im.itemSizes(p, im.Gather(p.dims, position, 0))
	return im.Reshape(im.Narrow(p.data, 0, im.startOf(p, position), sizes.Count()), sizes)
}

// splice replaces count items of p, 0 or 1, with those of another sequence. The position must not be negative.
func (im *importer) splice(p packed, position *ir.Value, count int, other packed) packed {
	replace := func(whole, part *ir.Value, start, end shape.Size) *ir.Value {
		return im.Concat(0, im.Narrow(whole, 0, zero, start), part, im.Narrow(whole, 0, end, whole.Shape[0].Sub(end)))
	}
	at, start := im.bind(position), im.startOf(p, position)
	end := start
	if count > 0 {
		end = im.startOf(p, im.plus(position, 1))
	}
	p.data, p.dims = replace(p.data, other.data, start, end), replace(p.dims, other.dims, at, at.Add(shape.Fixed(count)))
	return p
}

// stackPacked joins the items along a new first axis. The reshape fails unless they all have the largest sizes.
func (im *importer) stackPacked(p packed) *ir.Value {
	sizes := im.itemSizes(p, im.Relu(im.Reduce(elem.ReduceMax, p.dims, 0)))
	return im.Reshape(p.data, slices.Concat(shape.Shape{p.length()}, sizes))
}

// concatPacked joins the items along an axis that they have.
func (im *importer) concatPacked(p packed, axis int) *ir.Value {
	if axis = ir.Must(p.sizes.Axis(axis)); p.sizes[axis] != differs {
		return im.Flatten(im.moveAxis(im.stackPacked(p), 0, axis), axis, axis+2)
	}
	lengths := im.flat(im.Narrow(p.dims, 1, shape.Fixed(axis), one))
	total := im.bind(im.Reduce(elem.ReduceSum, lengths, 0))
	p.sizes = slices.Clone(p.sizes)
	p.sizes[axis] = total
	sizes := im.itemSizes(p, im.Relu(im.Reduce(elem.ReduceMax, p.dims, 0)))
	outer := sizes[:axis].Count()
	rows := im.Reshape(p.data, shape.Shape{outer.Mul(total), sizes[axis+1:].Count()})
	if outer == one {
		return im.Reshape(rows, sizes)
	}
	return im.Reshape(im.Gather(rows, im.rowsOfItems(lengths, outer, total), 0), sizes)
}

// rowsOfItems returns, as [outer, total], where each row of the joined items lies among the packed ones. The items have
// the given lengths on the axis that joins them, and the axes before that have outer positions.
func (im *importer) rowsOfItems(lengths *ir.Value, outer, total shape.Size) *ir.Value {
	// The item that holds each position on the axis is the number of items that end by then.
	ends := im.runningSum(lengths)
	endings := im.Scatter(im.Broadcast(im.Dim(zero), shape.Shape{total.Add(one)}), ends, im.Dim(one), 0, elem.Add)
	item := im.Narrow(im.runningSum(endings), 0, zero, total)
	start, length := im.Gather(im.Sub(ends, lengths), item, 0), im.Gather(lengths, item, 0)
	first := im.Add(im.Mul(start, im.Dim(outer)), im.Sub(im.Iota(total), start))
	return im.Add(first, im.Mul(im.positions(outer, 0, 2), length))
}

func (im *importer) runningSum(vector *ir.Value) *ir.Value {
	return im.Apply(ir.Cumulative{Op: elem.Add}, vector)
}
