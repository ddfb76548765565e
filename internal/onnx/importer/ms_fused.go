package importer

import (
	"slices"
	"strings"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

func biasGelu(n *node, x *ir.Value) *ir.Value { return n.Apply(ir.Gelu, n.Add(x, n.perFeature(1, x))) }

func fastGelu(n *node, x *ir.Value) *ir.Value { return n.Apply(ir.GeluTanh, n.plusFeatures(x, 1)) }

func quickGelu(n *node, x *ir.Value) *ir.Value { return n.swishOf(x, n.attrFloat("alpha", 1.702)) }

func fusedMatMul(n *node) *ir.Value {
	operand := func(i int, name string) *ir.Value {
		x := n.in(i)
		if n.flag("transBatch" + name) { // the first axis belongs to the matrix, and those up to the last to the batch
			axes := array.Axes(n.atLeastRanked(i, 3).Rank())
			x = n.Permute(x, slices.Concat(axes[1:len(axes)-1], []int{0, -1})...)
		}
		if n.flag("trans"+name) && x.Rank() > 1 {
			x = n.Transpose(x)
		}
		return x
	}
	y := n.MatMul(operand(0, "A"), operand(1, "B"))
	return n.Cast(n.times(n.floating(y), n.attrFloat("alpha", 1)), y.DType)
}

// fusedGemm ends with the operator that it names, whose attributes it has under a prefix.
func fusedGemm(n *node) *ir.Value {
	n.required("activation", onnxpb.StringKind)
	last := &onnxpb.Node{Op: n.choice("activation", "Relu", "Elu", "HardSigmoid", "LeakyRelu", "ParametricSoftplus",
		"ScaledTanh", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu")}
	for _, a := range n.proto.Attributes {
		if name, is := strings.CutPrefix(a.Name, "activation_"); is {
			renamed := *n.attribute(a.Name, onnxpb.FloatKind)
			renamed.Name, last.Attributes = name, append(last.Attributes, &renamed)
		}
	}
	inner := n.newNode(last, []value{gemm(n)})
	y := operators[operatorName{"", last.Op}].lower(inner)[0]
	inner.checkAllRead()
	return y.(*ir.Value)
}

// fusedConv adds a fourth input to a convolution, and then applies an activation.
func fusedConv(n *node) *ir.Value {
	y := conv(n)
	if n.has(3) {
		y = n.Add(y, n.Conform(n.in(3), y.Shape))
	}
	name := n.choice("activation", "", "Clip", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Tanh")
	f, parameters := activations[name], n.attrFloats("activation_params")
	needed := len(f.defaults)
	if name == "Clip" {
		needed = 2
	}
	switch {
	case len(parameters) != needed:
		ir.Failf("there are %d activation_params, but %q takes %d", len(parameters), name, needed)
	case name == "":
		return y
	case name == "Clip":
		return n.between(y, parameters[0], parameters[1])
	}
	return n.Cast(f.apply(n.importer, n.wide(y), parameters), y.DType)
}
