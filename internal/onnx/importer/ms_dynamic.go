package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A quantized tensor stands for (steps - zero) * scale.
type quantized struct{ steps, scale, zero *ir.Value }

// zeroOf returns an optional input that is the zero point of x.
func (n *node) zeroOf(input int, x *ir.Value) *ir.Value {
	zeroPoint := n.zeroPoint(input, x.DType)
	if x.DType != dtype.U8 && x.DType != dtype.I8 || zeroPoint.DType != x.DType {
		ir.Failf("%v must hold bytes, of the type of its zero point %v", x.Type, zeroPoint.Type)
	}
	return zeroPoint
}

// scaledProduct returns a·b in floats, from exact sums. a has one zero point. Both scales broadcast against the result:
// ONNX Runtime's optimizer takes them from a multiplication, in either order.
func (im *importer) scaledProduct(a, b quantized) *ir.Value {
	if !a.scale.DType.IsFloat() {
		ir.Failf("a scale must be a float, not %v", a.scale.DType)
	}
	sums := im.asMatrices(a.steps, b.steps, func(x, y *ir.Value) *ir.Value {
		return im.integerProduct(x, im.Reshape(a.zero, nil), y, b.zero)
	})
	factor := im.Mul(im.wide(a.scale), im.wide(b.scale))
	return im.Mul(im.Cast(sums, factor.DType), im.Broadcast(factor, sums.Shape))
}

// dynamicProduct quantizes x by its own range first.
func (im *importer) dynamicProduct(x *ir.Value, b quantized) *ir.Value {
	a := im.quantizeByRange(x)
	return im.scaledProduct(quantized{a[0], a[1], a[2]}, b)
}

func dynamicQuantizeMatMul(n *node) *ir.Value {
	b := n.in(1)
	return n.Cast(n.plusFeatures(n.dynamicProduct(n.in(0), quantized{b, n.in(2), n.zeroOf(3, b)}), 4), n.in(0).DType)
}

func matMulIntegerToFloat(n *node) *ir.Value {
	a, b := n.in(0), n.in(1)
	y := n.scaledProduct(quantized{a, n.in(2), n.zeroOf(4, a)}, quantized{b, n.in(3), n.zeroOf(5, b)})
	return n.Cast(n.plusFeatures(y, 6), n.in(2).DType)
}

// byteWeighting is that of DynamicQuantizeLSTM. After the peepholes come a scale and a zero point for each matrix,
// with one value for each direction or for each of its columns.
var byteWeighting = weighting{isQuantized: true, depthAxis: 1, product: func(d *direction, input int, x, matrix *ir.Value) *ir.Value {
	scale := peepholes + 1 + 2*(input-inputWeights)
	own := func(v *ir.Value) *ir.Value {
		sizes := shape.Of(len(d.directions()), matrix.Shape[1])
		return d.element(d.Conform(v, sizes[:min(max(v.Rank(), 1), 2)]), 0, d.index)
	}
	return d.dynamicProduct(x, quantized{matrix, own(d.in(scale)), own(d.zeroOf(scale+1, matrix))})
}}
