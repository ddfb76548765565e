package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// The inputs that the two Embed norms share.
const (
	embedTokens = iota
	embedSegments
	embedTokenTable
	embedPositionTable
	embedSegmentTable
	embedGamma
	embedBeta
	embedMask
)

func embedNorm(n *node) []*ir.Value {
	n.irrelevant("mask_index_type") // it says whether the second output is used
	asFloats := func(_ int, v *ir.Value) *ir.Value { return n.wide(v) }
	return n.embed(n.in(embedGamma).DType, n.optional(embedMask+1), asFloats)
}

// quantizedEmbedNorm has, after the mask, a scale for each of its five weights, and then their zero points.
func quantizedEmbedNorm(n *node) []*ir.Value {
	const weights = embedMask - embedTokenTable
	return n.embed(dtype.F32, nil, func(input int, v *ir.Value) *ir.Value {
		scale := input + weights + 1
		return n.Apply(ir.Dequantize{}, v, n.scalar(scale), n.Reshape(n.zeroOf(scale+weights, v), nil))
	})[:2]
}

// embed returns the norm of the sum of the embeddings, the number of ones in each row of the mask, and that sum.
// asFloats gets only the rows that were picked from a table. positions may be nil.
func (n *node) embed(t dtype.Type, positions *ir.Value, asFloats func(input int, v *ir.Value) *ir.Value) []*ir.Value {
	tokens := n.ranked(embedTokens, 2)
	length, width := tokens.Shape[1], n.ranked(embedTokenTable, 2).Shape[1:]
	table := func(input int) *ir.Value {
		return n.Conform(n.ranked(input, 2), slices.Concat(n.in(input).Shape[:1], width))
	}
	rows := func(input int, indices *ir.Value) *ir.Value {
		return asFloats(input, n.Gather(table(input), indices, 0))
	}
	sum := rows(embedTokenTable, tokens)
	if positions != nil {
		sum = n.Add(sum, rows(embedPositionTable, n.Broadcast(positions, tokens.Shape)))
	} else {
		n.Require("the number of position embeddings", table(embedPositionTable).Shape[0], ir.IsAtLeast, length)
		sum = n.Add(sum, asFloats(embedPositionTable, n.Narrow(table(embedPositionTable), 0, zero, length)))
	}
	if n.has(embedSegments) || n.has(embedSegmentTable) {
		sum = n.Add(sum, rows(embedSegmentTable, n.Conform(n.in(embedSegments), tokens.Shape)))
	}
	vector := func(input int) *ir.Value { return asFloats(input, n.Conform(n.in(input), width)) }
	y := n.Add(n.Mul(n.Apply(n.encoderNorm(true), sum), vector(embedGamma)), vector(embedBeta))
	counts := n.Broadcast(n.Number(dtype.I32, 0), tokens.Shape[:1])
	if n.has(embedMask) {
		counts = n.sum(n.Cast(n.is(n.Conform(n.in(embedMask), tokens.Shape), elem.Equal, 1), dtype.I32), 1)
	}
	return []*ir.Value{n.Cast(y, t), counts, n.Cast(sum, t)}
}
