package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// perAxis makes a scalar, or a vector with a value for each position on an axis of x, broadcast against x.
func (im *importer) perAxis(v, x *ir.Value, axis int) *ir.Value {
	if v.Shape.Count() == one {
		return im.Reshape(v, nil)
	}
	return im.alignAt(im.Conform(v, shape.Shape{x.Size(axis)}), x.Axis(axis), x.Rank())
}

// spread makes a scale or a zero point broadcast against x: one for all, for each position on an axis, or for each
// block of positions.
func (n *node) spread(v, x *ir.Value) *ir.Value {
	axis, block := n.attrInt("axis", 1), n.attrInt("block_size", 0)
	if block <= 0 || v.Shape.Count() == one {
		return n.perAxis(v, x, axis)
	}
	return n.Conform(n.SpreadBlocks(v, axis, block, x.Size(axis)), x.Shape)
}

// zeroPoint returns an optional input, or 0 of the given type.
func (n *node) zeroPoint(input int, t dtype.Type) *ir.Value {
	if n.has(input) {
		return n.in(input)
	}
	return n.Number(t, 0)
}

func quantizeLinear(n *node) []value {
	x, scale, zeroPoint := n.in(0), n.anyTensor(1).numbers, n.attrZero("output_dtype", dtype.U8)
	if stated := zeroPoint; n.has(2) {
		if zeroPoint = n.anyTensor(2); n.attrInt("output_dtype", 0) != 0 && stated.typeName() != zeroPoint.typeName() {
			ir.Failf("the output_dtype is %s, but the zero point is %s", stated.typeName(), zeroPoint.typeName())
		}
	}
	t := n.attrType("precision", scale.DType)
	if !t.IsFloat() {
		t = dtype.F64
	}
	x, scale, zeros, c := n.Cast(x, t), n.spread(n.Cast(scale, t), x), n.spread(zeroPoint.numbers, x), zeroPoint.coding
	if c.IsFloat() {
		steps := n.Cast(n.StrictCast(n.Div(n.StrictCast(x, t), n.Broadcast(scale, x.Shape)), t), dtype.F32)
		return []value{n.encode(n.Add(steps, n.Broadcast(zeros, x.Shape)), c, n.flagOn("saturate"), "up")}
	}
	n.irrelevant("saturate") // it is for 8-bit floats
	y := n.Apply(ir.Quantize{}, x, scale, zeros)
	if c != 0 {
		lowest, highest := c.Range()
		y = n.between(y, lowest, highest)
	}
	return []value{coded{coding: c, numbers: y}.value()}
}

func dequantizeLinear(n *node) (y *ir.Value) {
	codes, scale := n.anyTensor(0), n.anyTensor(1).numbers
	x, zeroPoint := codes.numbers, coded{coding: codes.coding, numbers: n.Like(codes.numbers, 0)}
	if n.has(2) {
		if zeroPoint = n.anyTensor(2); zeroPoint.typeName() != codes.typeName() {
			ir.Failf("the zero point is %s, but must be %s", zeroPoint.typeName(), codes.typeName())
		}
	}
	scale = n.Cast(scale, n.attrType("output_dtype", scale.DType))
	if scales, zeros := n.spread(scale, x), n.spread(zeroPoint.numbers, x); codes.coding.IsFloat() && scale.DType.IsFloat() {
		steps := n.Cast(n.Sub(x, n.Broadcast(zeros, x.Shape)), elem.Computed(scale.DType))
		y = n.Cast(n.Mul(steps, n.Broadcast(n.wide(scales), x.Shape)), scale.DType)
	} else {
		y = n.Apply(ir.Dequantize{}, x, scales, zeros)
	}
	n.noteQuantized(y, quantizedMatrix{codes, zeroPoint, scale, n.attrInt("axis", 1), max(0, n.attrInt("block_size", 0))})
	return y
}

func dynamicQuantizeLinear(n *node) []*ir.Value { return n.quantizeByRange(n.in(0)) }

// quantizeByRange returns x in bytes that span its values and 0, their scale and their zero point.
func (im *importer) quantizeByRange(x *ir.Value) []*ir.Value {
	const steps = 255
	lowest := im.Clamp(im.Reduce(elem.ReduceMin, im.flat(x), 0), nil, im.Like(x, 0))
	width := im.Sub(im.Relu(im.Reduce(elem.ReduceMax, im.flat(x), 0)), lowest)
	scale := im.Select(im.is(width, elem.Equal, 0), im.Like(x, 1), im.over(width, steps))
	zeroPoint := im.Apply(ir.Quantize{}, im.Unary(elem.Neg, lowest), scale, im.Number(dtype.U8, 0))
	return []*ir.Value{im.Apply(ir.Quantize{}, x, scale, zeroPoint), scale, zeroPoint}
}

// perRow makes a parameter of the left operand of a product broadcast: a vector has a value for each row.
func (im *importer) perRow(v *ir.Value) *ir.Value {
	if v.Rank() == 1 {
		return im.Unsqueeze(v, 1)
	}
	return v
}

// asMatrices calls product with vectors made into matrices, and takes the added axes out of its result.
func (im *importer) asMatrices(a, b *ir.Value, product func(a, b *ir.Value) *ir.Value) *ir.Value {
	switch {
	case b.Rank() == 1:
		return im.Squeeze(im.asMatrices(a, im.Unsqueeze(b, 1), product), -1)
	case a.Rank() == 1:
		return im.Squeeze(product(im.Unsqueeze(a, 0), b), -2)
	}
	return product(a, b)
}

// integerProduct returns (a - aZero)·(b - bZero) in i32. It multiplies the bytes as they are, and corrects the sums.
func (im *importer) integerProduct(a, aZero, b, bZero *ir.Value) *ir.Value {
	if b.Rank() == 2 && aZero.Shape.Count() == one && bZero.Rank() < 2 && ir.IsBytes(a.DType) && ir.IsBytes(b.DType) {
		return im.MultiplyBytes(ir.ByteProduct{}, a, aZero, b, bZero)
	}
	y := im.MatMulAs(dtype.I32, a, b)
	sums := func(x *ir.Value, axis int) *ir.Value {
		return im.ReduceKeeping(elem.ReduceSum, im.Cast(x, dtype.I32), axis)
	}
	less := func(y, u, v *ir.Value) *ir.Value { return im.Sub(y, im.Broadcast(im.Mul(u, v), y.Shape)) }
	rowZero := im.Cast(im.perRow(aZero), dtype.I32)
	if !im.isAll(aZero, 0) {
		y = less(y, rowZero, sums(b, -2))
	}
	if !im.isAll(bZero, 0) {
		y = less(y, im.Sub(sums(a, -1), im.Mul(rowZero, im.dimAs(dtype.I32, a.Size(-1)))), im.Cast(bZero, dtype.I32))
	}
	return y
}

func matMulInteger(n *node) *ir.Value {
	return n.asMatrices(n.in(0), n.in(1), func(a, b *ir.Value) *ir.Value {
		return n.integerProduct(a, n.zeroPoint(2, a.DType), b, n.zeroPoint(3, b.DType))
	})
}

// requantize brings i32 sums with the scale aScale*bScale to the scale in an input, and the zero point in the next.
func (n *node) requantize(sums, aScale, bScale *ir.Value, input int) *ir.Value {
	factor := n.Div(n.Mul(n.wide(aScale), n.wide(bScale)), n.wide(n.scalar(input)))
	y := n.Mul(n.Cast(sums, factor.DType), n.Broadcast(factor, sums.Shape))
	return n.Apply(ir.Quantize{}, y, n.Like(y, 1), n.scalar(input+1))
}

func qLinearMatMul(n *node) *ir.Value {
	return n.asMatrices(n.in(0), n.in(3), func(a, b *ir.Value) *ir.Value {
		return n.requantize(n.integerProduct(a, n.in(2), b, n.in(5)), n.perRow(n.in(1)), n.in(4), 6)
	})
}

func (n *node) integerConv(x, xZero, filters, filterZero *ir.Value) *ir.Value {
	filters = n.fixed(filters, "the filters")
	op := ir.ByteProduct{Window: n.window(x, n.kernelOf(filters)), Groups: n.positiveInt("group", 1)}
	return n.MultiplyBytes(op, x, xZero, filters, filterZero)
}

func convInteger(n *node) *ir.Value {
	x, filters := n.atLeastRanked(0, 3), n.in(1)
	return n.integerConv(x, n.zeroPoint(2, x.DType), filters, n.zeroPoint(3, filters.DType))
}

func qLinearConv(n *node) *ir.Value {
	sums := n.withBias(n.integerConv(n.atLeastRanked(0, 3), n.in(2), n.in(3), n.in(5)), 8)
	return n.requantize(sums, n.scalar(1), n.perAxis(n.in(4), sums, 1), 6)
}
