package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// The operators of ONNX Runtime's domain that exporters wrote before ONNX had them, or because it has none.
func init() {
	register("com.microsoft", []operator{
		{"CDist", 1, 1, single(pairwiseDistances)},
		{"ExpandDims", 1, 1, single(unsqueeze)},
		{"GatherND", 1, 1, single(gatherND)},
		{"GridSample", 1, 1, single(gridSample)},
		{"MatMulInteger16", 1, 1, single(matMulInteger16)},
		{"Pad", 1, 1, single(pad)},
		{"Range", 1, 1, single(rangeWithDefaultStep)},
		{"Trilu", 1, 1, single(trilu)},
	})
}

// pairwiseDistances is a product, which needs no memory beyond its result. Its terms cancel for rows that are close,
// so they are in f64.
func pairwiseDistances(n *node) *ir.Value {
	a, b := n.ranked(0, 2), n.ranked(1, 2)
	n.Require("the length of a row", b.Shape[1], ir.IsEqual, a.Shape[1])
	x, z := n.Cast(a, dtype.F64), n.Cast(b, dtype.F64)
	squares := n.Add(n.Unsqueeze(n.sum(n.Mul(x, x), 1), 1), n.sum(n.Mul(z, z), 1))
	y := n.Relu(n.Sub(squares, n.times(n.MatMul(x, n.Transpose(z)), 2)))
	if n.choice("metric", "sqeuclidean", "euclidean") == "euclidean" {
		y = n.Unary(elem.Sqrt, y)
	}
	return n.Cast(y, a.DType)
}

func matMulInteger16(n *node) *ir.Value {
	t := dtype.I32
	if n.in(0).DType == dtype.U16 && n.in(1).DType == dtype.U16 {
		t = dtype.U32
	}
	widened := func(i int) *ir.Value {
		if x := n.in(i); x.DType != dtype.I16 && x.DType != dtype.U16 {
			ir.Failf("input %d must hold integers of 16 bits", i)
		}
		return n.Cast(n.in(i), t)
	}
	return n.MatMul(widened(0), widened(1))
}

func rangeWithDefaultStep(n *node) *ir.Value {
	if n.has(2) {
		return rangeOp(n)
	}
	return rangeOp(n.newNode(n.proto, []value{n.in(0), n.in(1), n.Like(n.in(0), 1)}))
}
