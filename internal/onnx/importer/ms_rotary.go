package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// turnsAt picks rows of the cosines in an input and of the sines in the next. The positions are a matrix.
func (n *node) turnsAt(positions *ir.Value, cosines int) ir.Complex {
	cos := n.ranked(cosines, 2)
	positions = n.Cast(positions, dtype.I64)
	// Gather would count a negative position from the end.
	positions = n.Select(n.is(positions, elem.Less, 0), n.Dim(cos.Shape[0]), positions)
	rows := func(table *ir.Value) *ir.Value { return n.Unsqueeze(n.wide(n.Gather(table, positions, 0)), 1) }
	return ir.Complex{Re: rows(cos), Im: rows(n.Conform(n.in(cosines+1), cos.Shape))}
}

// inHeads returns [batch, sequence, hidden] as [batch, heads, sequence, depth].
func (im *importer) inHeads(x *ir.Value, heads, depth shape.Size) *ir.Value {
	im.Require("the hidden size", x.Shape[2], ir.IsEqual, heads.Mul(depth))
	return im.Permute(im.Reshape(x, shape.Shape{x.Shape[0], x.Shape[1], heads, depth}), 0, 2, 1, 3)
}

// rotaryByPositions is ONNX Runtime's RotaryEmbedding. One position alone is that of the first token of every sample.
func rotaryByPositions(n *node) *ir.Value {
	n.irrelevant("scale", "is_packed_batching") // its kernels compute the same whatever these are
	x, positions, half := n.wide(n.in(0)), n.in(1), n.ranked(2, 2).Shape[1]
	turned, heads := half.Mul(two), shape.Fixed(n.attrInt("num_heads", 0))
	stated := n.attrInt("rotary_embedding_dim", 0)
	if stated != 0 {
		n.Require("twice the width of the cosines", turned, ir.IsEqual, shape.Fixed(stated))
	}
	switch {
	case x.Rank() == 3 && heads == zero && stated == 0:
		n.Require("the width of the cosines", half, ir.IsAtLeast, one)
		x = n.inHeads(x, x.Shape[2].Div(turned.Max(one)), turned)
	case x.Rank() == 4 && heads == zero:
	default:
		x = n.byHead(x, "num_heads")
	}
	if stated == 0 {
		n.Require("the size of a head", x.Shape[3], ir.IsEqual, turned)
	}
	requireIntegers(positions, "the positions")
	if positions.Rank() < 2 {
		positions = n.Add(n.Cast(n.Sole("the first position", positions), dtype.I64), n.positions(x.Shape[2], 1, 2))
	} else {
		positions = n.Conform(positions, shape.Shape{x.Shape[0], x.Shape[2]})
	}
	return n.Cast(n.likeQueries(n.rotate(x, n.turnsAt(positions, 2), n.flag("interleaved"))), n.in(0).DType)
}
