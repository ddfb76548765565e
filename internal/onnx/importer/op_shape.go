package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

func identity(n *node) []value { return []value{n.operand(0)} }

func constant(n *node) []value { return []value{n.statedValue()} }

func (n *node) statedValue() value {
	switch {
	case n.hasAttribute("sparse_value"):
		return n.sparseWeight(n.required("sparse_value", onnxpb.SparseKind).Sparse)
	case n.hasAttribute("value_float"):
		return n.Number(dtype.F32, n.attrFloat("value_float", 0))
	case n.hasAttribute("value_floats"):
		return n.floatVector(dtype.F32, n.attrFloats("value_floats"))
	case n.hasAttribute("value_int"):
		return n.Scalar(elem.ScalarOf(n.required("value_int", onnxpb.IntKind).Int))
	case n.hasAttribute("value_ints"):
		ints := n.required("value_ints", onnxpb.IntsKind).Ints
		return n.Const(array.Of(ints, len(ints)))
	case n.hasAttribute("value_string"):
		return n.stringsOf(array.OfStrings([]string{n.attrString("value_string", "")}))
	case n.hasAttribute("value_strings"):
		return n.stringsOf(array.OfStrings(n.attrStrings("value_strings"), len(n.attrStrings("value_strings"))))
	}
	return n.anyWeight(n.required("value", onnxpb.TensorKind).Tensor)
}

func constantOfShape(n *node) []value {
	fill := coded{numbers: n.Number(dtype.F32, 0)}
	if a := n.attribute("value", onnxpb.TensorKind); a != nil {
		fill = asCoded(n.anyWeight(a.Tensor), "the value")
	}
	return []value{coded{coding: fill.coding, numbers: n.Broadcast(n.Reshape(fill.numbers, nil), n.shapeOf(n.in(0)))}.value()}
}

// shapeOf returns the contents of v as the sizes of a tensor.
func (im *importer) shapeOf(v *ir.Value) shape.Shape {
	return withinMaxRank(im.countsOf(v, "the shape"))
}

func withinMaxRank(sizes shape.Shape) shape.Shape {
	if len(sizes) > array.MaxRank {
		ir.Failf("rank %d is over the limit of %d", len(sizes), array.MaxRank)
	}
	return sizes
}

func shapeOp(n *node) *ir.Value {
	x := n.in(0)
	bound := func(name string, otherwise int) int {
		at := n.attrInt(name, otherwise)
		if at < 0 {
			at += x.Rank()
		}
		return min(max(at, 0), x.Rank())
	}
	start, end := bound("start", 0), bound("end", x.Rank())
	for _, size := range x.Shape {
		n.axisSizes[size] = true
	}
	return n.sizeVector(x.Shape[start:max(start, end)])
}

func sizeOp(n *node) *ir.Value { return n.Dim(n.in(0).Shape.Count()) }

// isAll reports whether v is known to hold nothing but c.
func (im *importer) isAll(v *ir.Value, c float64) bool {
	a, ok := im.constant(v)
	return ok && !slices.ContainsFunc(ir.Must(array.Values[float64](a)), func(x float64) bool { return x != c })
}

func flatten(n *node) *ir.Value {
	x, axis := n.in(0), n.attrInt("axis", 1)
	if axis != x.Rank() {
		axis = x.Axis(axis)
	}
	return n.Reshape(x, shape.Shape{x.Shape[:axis].Count(), x.Shape[axis:].Count()})
}

func squeeze(n *node) *ir.Value {
	x, axes := n.in(0), n.intsFrom("axes", 1)
	if axes == nil {
		for axis, size := range x.Shape {
			if n.isOne(size) {
				axes = append(axes, axis)
			}
		}
	}
	return n.Squeeze(x, axes...)
}

func unsqueeze(n *node) *ir.Value {
	axes := n.intsFrom("axes", 1)
	if axes == nil || len(axes) > array.MaxRank {
		ir.Failf("the axes are missing, or too many")
	}
	return n.Unsqueeze(n.in(0), axes...)
}

func transpose(n *node) *ir.Value {
	x := n.in(0)
	reversed := array.Axes(x.Rank())
	slices.Reverse(reversed)
	return n.Permute(x, n.attrInts("perm", reversed...)...)
}

func expand(n *node) *ir.Value {
	x, asked := n.in(0), n.shapeOf(n.in(1))
	both := n.BroadcastShape(asked, x.Shape)
	for axis, size := range ir.WithRank(asked, len(both)) {
		n.Require("a size in the shape", size, ir.IsOneOrEqual, both[axis])
	}
	return n.Broadcast(x, both)
}

func split(n *node) []*ir.Value {
	x, count := n.in(0), len(n.proto.Outputs)
	axis, sizes := x.Axis(n.attrInt("axis", 0)), n.sizesFrom("split", 1)
	if stated := n.attrInt("num_outputs", count); stated != count || len(sizes) != 0 && len(sizes) != count {
		ir.Failf("it has %d outputs, but says to make another number", count)
	}
	if len(sizes) == 0 {
		each, left := ir.CeilDiv(x.Shape[axis], count), x.Shape[axis]
		if n.opset < 18 {
			each = left.Div(shape.Fixed(count))
		}
		sizes = slices.Repeat(shape.Shape{each}, count)
		if n.opset >= 18 {
			sizes[count-1] = left.Sub(each.Mul(shape.Fixed(count - 1)))
		}
	}
	return n.splitInto(x, axis, sizes)
}

// splitInto cuts an axis into parts that must cover it.
func (im *importer) splitInto(x *ir.Value, axis int, sizes shape.Shape) []*ir.Value {
	var total shape.Size
	for _, size := range sizes {
		total = total.Add(size)
	}
	im.Require("the sum of the sizes of the parts", total, ir.IsEqual, x.Size(axis))
	parts, start := make([]*ir.Value, len(sizes)), zero
	for i, size := range sizes {
		parts[i], start = im.Narrow(x, axis, start, size), start.Add(size)
	}
	return parts
}

// distinctAxes returns the positions of the given axes of x or, for nil, its first count axes.
func distinctAxes(x *ir.Value, axes []int, count int) []int {
	if axes == nil {
		axes = array.Axes(count)
	}
	axes = x.Axes(axes)
	if len(axes) != count {
		ir.Failf("there are %d axes, but values for %d", len(axes), count)
	}
	if len(array.OtherAxes(x.Rank(), axes)) != x.Rank()-count {
		ir.Failf("an axis in %v is repeated", axes)
	}
	return axes
}

func slice(n *node) *ir.Value {
	x, starts, ends := n.in(0), n.sizesFrom("starts", 1), n.sizesFrom("ends", 2)
	axes, steps := distinctAxes(x, n.intsFrom("axes", 3), len(starts)), slices.Repeat([]int{1}, len(starts))
	if n.has(4) {
		steps = n.intsOf(n.in(4), "the steps")
	}
	if starts == nil || len(ends) != len(starts) || len(steps) != len(starts) {
		ir.Failf("there are %d starts, %d ends and %d steps", len(starts), len(ends), len(steps))
	}
	for i, axis := range axes {
		start := starts[i]
		if steps[i] < 0 { // going backwards, ONNX moves a start before the axis to its first position; NumPy does not
			start = start.Max(zero.Sub(x.Shape[axis]))
		}
		x = n.Slice(x, axis, start, ends[i], steps[i])
	}
	return x
}

func tile(n *node) *ir.Value {
	x, repeats := n.in(0), n.countsOf(n.in(1), "the repeats")
	for _, axis := range distinctAxes(x, array.Axes(x.Rank()), len(repeats)) {
		if repeats[axis] != one {
			x = n.Repeat(x, axis, repeats[axis], false)
		}
	}
	return x
}

func pad(n *node) *ir.Value {
	x, amounts := n.in(0), n.sizesFrom("pads", 1)
	axes := array.Axes(x.Rank())
	if n.has(3) {
		axes = n.intsOf(n.in(3), "the axes")
	}
	if len(amounts) != 2*len(axes) {
		ir.Failf("there are %d pads for %d axes", len(amounts), len(axes))
	}
	before, after := make(shape.Shape, x.Rank()), make(shape.Shape, x.Rank())
	for i, axis := range distinctAxes(x, axes, len(axes)) {
		before[axis], after[axis] = amounts[i], amounts[len(axes)+i]
	}
	fill := n.Like(x, n.attrFloat("value", 0))
	if n.has(2) && n.in(2).Shape.Count() != zero {
		fill = n.scalar(2)
	}
	extensions := map[string]ir.Extension{"reflect": ir.Reflect, "edge": ir.Edge, "wrap": ir.Wrap}
	if how := pick(n, "mode", "constant", extensions); how != 0 {
		return n.Extend(x, before, after, how)
	}
	return n.Pad(x, before, after, fill)
}

func centerCropPad(n *node) *ir.Value {
	x, sizes := n.in(0), n.shapeOf(n.in(1))
	before, after := make(shape.Shape, x.Rank()), make(shape.Shape, x.Rank())
	for i, axis := range distinctAxes(x, n.attrInts("axes", array.Axes(x.Rank())...), len(sizes)) {
		change := sizes[i].Sub(x.Shape[axis])
		before[axis], _ = n.truncate(change, two)
		after[axis] = change.Sub(before[axis])
	}
	return n.Pad(x, before, after, n.Like(x, 0))
}

func (n *node) blockSize() shape.Size {
	block := shape.Fixed(n.requiredInt("blocksize"))
	n.Require("the block size", block, ir.IsAtLeast, one)
	return block
}

func depthToSpace(n *node) *ir.Value {
	x, block := n.ranked(0, 4), n.blockSize()
	batch, depth, height, width := x.Shape[0], x.Shape[1].Div(block.Mul(block)), x.Shape[2], x.Shape[3]
	if n.choice("mode", "DCR", "CRD") == "DCR" {
		x = n.Permute(n.Reshape(x, shape.Shape{batch, block, block, depth, height, width}), 0, 3, 4, 1, 5, 2)
	} else {
		x = n.Permute(n.Reshape(x, shape.Shape{batch, depth, block, block, height, width}), 0, 1, 4, 2, 5, 3)
	}
	return n.Reshape(x, shape.Shape{batch, depth, height.Mul(block), width.Mul(block)})
}

func spaceToDepth(n *node) *ir.Value {
	x, block := n.ranked(0, 4), n.blockSize()
	blocks := n.Reshape(x, shape.Shape{x.Shape[0], x.Shape[1], x.Shape[2].Div(block), block, x.Shape[3].Div(block), block})
	if n.opset >= 28 && n.choice("mode", "DCR", "CRD") == "CRD" {
		return n.Flatten(n.Permute(blocks, 0, 1, 3, 5, 2, 4), 1, 4)
	}
	return n.Flatten(n.Permute(blocks, 0, 3, 5, 1, 2, 4), 1, 4)
}
