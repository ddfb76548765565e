package importer

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// The experimental operators that ONNX dropped at opset 10. ONNX Runtime keeps them, for early conversions from Core ML
// and Keras.
func init() {
	register("", []operator{
		{"Affine", 1, 9, activationOp},
		{"Crop", 1, 9, single(cropImage)},
		{"DynamicSlice", 1, 9, single(slice)},
		{"ImageScaler", 1, 9, formula(imageScaler)},
		{"ParametricSoftplus", 1, 9, formula(parametricSoftplus)},
		{"Scale", 1, 9, formula(scaleOp)},
		{"ScaledTanh", 1, 9, activationOp},
	})
}

func scaleOp(n *node, x *ir.Value) *ir.Value { return n.times(x, n.attrFloat("scale", 1)) }

func imageScaler(n *node, x *ir.Value) *ir.Value {
	return n.Add(scaleOp(n, x), n.perChannel(n.floatVector(x.DType, n.attrFloats("bias")), n.ranked(0, 4)))
}

// cropImage has a border of left, top, right and bottom. A height and a width in "scale" replace the last two.
func cropImage(n *node) *ir.Value {
	x, border, sizes := n.ranked(0, 4), shape.FromInts(n.requiredInts("border")), shape.FromInts(n.attrInts("scale"))
	if len(border) != 4 || len(sizes) != 0 && len(sizes) != 2 {
		ir.Failf("the border must have 4 numbers and the scale 2, not %d and %d", len(border), len(sizes))
	}
	if len(sizes) == 0 {
		sizes = shape.Shape{x.Shape[2].Sub(border[1]).Sub(border[3]), x.Shape[3].Sub(border[0]).Sub(border[2])}
	}
	return n.Narrow(n.Narrow(x, 2, border[1], sizes[0]), 3, border[0], sizes[1])
}

func parametricSoftplus(n *node, x *ir.Value) *ir.Value {
	return n.times(n.Unary(elem.Softplus, n.times(x, n.attrFloat("beta", 1))), n.attrFloat("alpha", 1))
}
