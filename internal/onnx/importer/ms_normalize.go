package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// perFeature returns an input with a value for each position on the last axis of x, in the type that is computed in.
func (n *node) perFeature(input int, x *ir.Value) *ir.Value {
	return n.wide(n.Conform(n.in(input), shape.Shape{x.Size(-1)}))
}

// plusFeatures adds an optional input along the last axis of x.
func (n *node) plusFeatures(x *ir.Value, input int) *ir.Value {
	if !n.has(input) {
		return x
	}
	return n.Add(x, n.perFeature(input, x))
}

// encoderNorm has the epsilon of BERT as its default.
func (n *node) encoderNorm(center bool) ir.Normalize {
	return ir.Normalize{Center: center, Epsilon: n.attrFloat("epsilon", 1e-12)}
}

// skipNorm normalises input + bias + skip. Only the form that centres has a beta, which comes before the bias.
func skipNorm(center bool) lowering {
	return several(func(n *node) []*ir.Value {
		const gamma, beta = 2, 3
		x, bias, op := n.atLeastRanked(0, 2), beta, n.encoderNorm(center)
		if center {
			bias++
		}
		n.Require("the last size of the skip", n.atLeastRanked(1, 2).Size(-1), ir.IsEqual, x.Size(-1))
		sum := n.Add(n.plusFeatures(n.wide(x), bias), n.Broadcast(n.wide(n.in(1)), x.Shape))
		y := n.Mul(n.Apply(op, sum), n.perFeature(gamma, x))
		if center {
			y = n.plusFeatures(y, beta)
		}
		mean, inverse := n.statistics(op, sum, []int{-1}, dtype.F32)
		return []*ir.Value{n.Cast(y, x.DType), mean, inverse, n.Cast(sum, x.DType)}
	})
}
