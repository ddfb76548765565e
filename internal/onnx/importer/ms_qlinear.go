package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A QLinear operator works on the floats that its bytes stand for. Each tensor is followed by one scale and one zero
// point, and the result has a pair of its own.

func (n *node) dequantizedInput(i int) *ir.Value {
	return n.Apply(ir.Dequantize{}, n.in(i), n.scalar(i+1), n.Reshape(n.zeroOf(i+2, n.in(i)), nil))
}

// quantizedLike brings y to the type of an input, with the given input as its scale and the next as its zero point.
func (n *node) quantizedLike(input int, y *ir.Value, scale int) *ir.Value {
	return n.Apply(ir.Quantize{}, y, n.scalar(scale), n.Reshape(n.zeroOf(scale+1, n.in(input)), nil))
}

// roundedSteps is quantizedLike for input 0 and its usual zero point, when y is already in steps of the result.
func (n *node) roundedSteps(y *ir.Value) *ir.Value {
	return n.Apply(ir.Quantize{}, y, n.Like(y, 1), n.Reshape(n.zeroOf(4, n.in(0)), nil))
}

func qLinearBinary(op elem.BinaryOp) lowering {
	return single(func(n *node) *ir.Value {
		return n.quantizedLike(0, n.Binary(op, n.dequantizedInput(0), n.dequantizedInput(3)), 6)
	})
}

func qLinearActivation(name string) lowering {
	return single(func(n *node) *ir.Value { return n.quantizedLike(0, n.activated(name, n.dequantizedInput(0)), 3) })
}

func qLinearWhere(n *node) *ir.Value {
	return n.quantizedLike(1, n.Select(n.in(0), n.dequantizedInput(1), n.dequantizedInput(4)), 7)
}

func qLinearConcat(n *node) *ir.Value {
	const first, each = 2, 3
	parts := []*ir.Value{n.dequantizedInput(first)}
	for i := first + each; i < len(n.inputs); i += each {
		parts = append(parts, n.dequantizedInput(i))
	}
	return n.quantizedLike(first, n.Concat(n.requiredInt("axis"), parts...), 0)
}

// qLinearSoftmax gives a probability of 1 a whole number of steps, as ONNX Runtime does.
func qLinearSoftmax(n *node) *ir.Value {
	x, axes := n.dequantizedInput(0), []int{n.attrInt("axis", -1)}
	if n.requiredInt("opset") < 13 {
		axes = axesFrom(x, axes[0])
	}
	steps := n.Unary(elem.Floor, n.Div(n.Like(x, 1), n.scalar(3)))
	return n.roundedSteps(n.Mul(n.Softmax(ir.Softmax{}, x, axes...), steps))
}

func qLinearAveragePool(n *node) *ir.Value {
	return n.quantizedLike(0, averagePool(n.withFirstInput(n.dequantizedInput(0))), 3)
}

func qLinearGlobalAveragePool(n *node) *ir.Value {
	x := n.atLeastRanked(0, 3)
	centred := n.Sub(n.Cast(x, dtype.I32), n.Cast(n.Reshape(n.zeroOf(2, x), nil), dtype.I32))
	factor := n.Div(n.scalar(1), n.Mul(n.scalar(3), n.dimAs(dtype.F32, x.Shape[2:].Count())))
	return n.roundedSteps(n.Mul(n.Cast(n.ReduceKeeping(elem.ReduceSum, centred, spatialAxes(x)...), dtype.F32), factor))
}

// withFirstInput returns the node with another input 0. What is read from either counts for both.
func (n *node) withFirstInput(x *ir.Value) *node {
	other := *n
	other.inputs = slices.Concat([]value{x}, n.inputs[1:])
	return &other
}

// channelsLast applies an operator on images to an input, and for a result, whose last axis is the channels.
func (n *node) channelsLast(f func(n *node) *ir.Value) *ir.Value {
	return n.moveAxis(f(n.withFirstInput(n.moveAxis(n.atLeastRanked(0, 3), n.in(0).Rank()-1, 1))), 1, n.in(0).Rank()-1)
}

func eitherLayout(f func(n *node) *ir.Value) lowering {
	return single(func(n *node) *ir.Value {
		if n.flag("channels_last") {
			return n.channelsLast(f)
		}
		return f(n)
	})
}

func channelsLastMaxPool(n *node) *ir.Value {
	return n.channelsLast(func(n *node) *ir.Value { return maxPool(n)[0] })
}

// qGemm adds its bias to the integer sums. Without a scale for its result, it gives floats.
func qGemm(n *node) *ir.Value {
	const bias, resultScale = 6, 7
	a, b := n.gemmOperand(0, "transA"), n.gemmOperand(3, "transB")
	perColumn := func(v *ir.Value) *ir.Value { return n.perAxis(v, b, 1) }
	sums := n.integerProduct(a, n.Reshape(n.zeroOf(2, a), nil), b, perColumn(n.zeroOf(5, b)))
	if n.has(bias) {
		sums = n.Add(sums, n.Broadcast(n.in(bias), shape.Shape{a.Shape[0], b.Shape[1]}))
	}
	aScale, bScale := n.times(n.scalar(1), n.attrFloat("alpha", 1)), perColumn(n.in(4))
	if n.has(resultScale) {
		return n.requantize(sums, aScale, bScale, resultScale)
	}
	return n.Mul(n.Cast(sums, dtype.F32), n.Mul(aScale, bScale))
}
