package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

func negativeLogLikelihood(n *node) *ir.Value { return n.loss(n.wide(n.atLeastRanked(0, 2))) }

func softmaxCrossEntropy(n *node) []*ir.Value {
	logs := n.Softmax(ir.Softmax{Log: true}, n.wide(n.atLeastRanked(0, 2)), 1)
	return []*ir.Value{n.loss(logs), n.Cast(logs, n.in(0).DType)}
}

// loss picks from logs [batch, classes, ...] the labels in input 1, with the weights of the classes in input 2.
func (n *node) loss(logs *ir.Value) *ir.Value {
	labels := n.Conform(n.Cast(n.in(1), dtype.I64), slices.Concat(logs.Shape[:1], logs.Shape[2:]))
	unlessIgnored := func(v *ir.Value) *ir.Value { return v }
	if n.hasAttribute("ignore_index") {
		ignored := n.is(labels, elem.Equal, float64(n.requiredInt("ignore_index")))
		unlessIgnored = func(v *ir.Value) *ir.Value { return n.Select(ignored, n.Like(v, 0), v) }
	}
	labels = unlessIgnored(labels)
	weights := n.Broadcast(n.Like(logs, 1), labels.Shape)
	if n.has(2) {
		weights = n.Gather(n.Conform(n.wide(n.in(2)), logs.Shape[1:2]), labels, 0)
	}
	picked := n.Squeeze(n.GatherAlong(logs, n.Unsqueeze(labels, 1), 1), 1)
	losses := unlessIgnored(n.Mul(n.Unary(elem.Neg, picked), weights))
	switch n.choice("reduction", "mean", "sum", "none") {
	case "mean":
		losses = n.Div(n.sum(n.flat(losses), 0), n.sum(n.flat(unlessIgnored(weights)), 0))
	case "sum":
		losses = n.sum(n.flat(losses), 0)
	}
	return n.Cast(losses, n.in(0).DType)
}
