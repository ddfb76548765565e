package importer

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// multiHeadAttention takes keys and values like its queries or, from an earlier cross-attention, already by head.
func multiHeadAttention(n *node) []*ir.Value {
	const bias, mask, addend, pastKeys, pastValues, pastLength, beams = 3, 4, 5, 6, 7, 8, 9
	if n.in(0).Rank() == 5 || n.in(1).Rank() == 5 {
		unsupportedf("queries, keys and values in one input, which ONNX Runtime too has only on a GPU")
	}
	if n.has(pastLength) || n.has(beams) {
		unsupportedf("past_sequence_length and cache_indirection, which are for ONNX Runtime's own beam search")
	}
	heads := shape.Fixed(n.positiveInt("num_heads", 0))
	parts, start := []*ir.Value{n.ranked(0, 3), n.in(1), n.ranked(2, n.in(1).Rank())}, zero
	for i, x := range parts {
		parts[i] = n.byHead(x, "num_heads")
		width := heads.Mul(parts[i].Shape[3])
		if n.has(bias) && x.Rank() == 3 { // those that come by head have had theirs
			n.Require("the length of the bias", n.ranked(bias, 1).Shape[0], ir.IsAtLeast, start.Add(width))
			parts[i] = n.byHead(n.Add(x, n.Narrow(n.in(bias), 0, start, width)), "num_heads")
		}
		n.Require("the batch size", x.Shape[0], ir.IsEqual, parts[0].Shape[0])
		start = start.Add(width)
	}
	if n.has(bias) {
		n.Require("the length of the bias", n.in(bias).Shape[0], ir.IsEqual, start)
	}
	q, k, v := parts[0], parts[1], parts[2]
	if n.flag("unidirectional") {
		n.Require("the number of queries", q.Shape[2], ir.IsOneOrEqual, k.Shape[2])
	}
	if n.has(pastKeys) || n.has(pastValues) {
		k, v = n.Concat(2, n.ranked(pastKeys, 4), k), n.Concat(2, n.ranked(pastValues, 4), v)
	}
	how := scoring{dtype: q.DType, scale: n.scoreScale(q)}
	sizes := scoreSizes{q.Shape[0], q.Shape[2], k.Shape[2]}
	how.bias = n.selfAttentionBias(elem.Computed(q.DType), sizes, n.optional(mask), n.optional(addend))
	if n.wants(3) {
		how.shown = maskedScores
	}
	y, shown := n.attend(how, q, k, v)
	if shown != nil {
		shown = n.Cast(shown, q.DType)
	}
	return []*ir.Value{n.likeQueries(n.Cast(y, q.DType)), k, v, shown}
}
