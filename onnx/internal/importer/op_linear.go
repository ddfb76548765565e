package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/ir"
)

func matMul(n *node) *ir.Value { return n.MatMul(n.in(0), n.in(1)) }

func gemm(n *node) *ir.Value {
	a, b := n.ranked(0, 2), n.ranked(1, 2)
	if n.flag("transA") {
		a = n.Transpose(a)
	}
	if n.flag("transB") {
		b = n.Transpose(b)
	}
	n.irrelevant("broadcast")
	scale := func(x *ir.Value, factor float64) *ir.Value {
		if x.DType.IsInt() && factor != float64(int32(factor)) {
			return n.Cast(n.times(n.Cast(x, dtype.F64), factor), x.DType)
		}
		return n.times(x, factor)
	}
	y, beta := scale(n.MatMul(a, b), n.attrFloat("alpha", 1)), n.attrFloat("beta", 1)
	if c := n.optional(2); c != nil && beta != 0 { // as in BLAS, a beta of 0 also hides a NaN
		y = n.Add(y, n.Broadcast(scale(c, beta), y.Shape))
	}
	return y
}
