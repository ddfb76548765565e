package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// projectedAttention makes the queries, keys and values with one product.
func projectedAttention(n *node) []*ir.Value {
	x := n.ranked(0, 3)
	projected := n.Cast(n.plusFeatures(n.wide(n.MatMul(x, n.ranked(1, 2))), 2), x.DType)
	n.irrelevant("rotary_embedding_dim") // it is for do_rotary
	return n.selfAttention(projected, n.optional(3), n.optional(4), n.optional(5))
}

func quantizedAttention(n *node) []*ir.Value {
	x, weights := n.ranked(0, 3), n.ranked(1, 2)
	y := n.scaledProduct(quantized{x, n.scalar(3), n.zeroOf(6, x)}, quantized{weights, n.in(4), n.zeroOf(7, weights)})
	return n.selfAttention(n.Cast(n.plusFeatures(y, 2), n.in(2).DType), n.optional(5), n.optional(8), nil)
}

// selfAttention takes queries, keys and values that lie side by side. The past is [2, batch, heads, time, depth], and
// so is the second result. The mask, the past and the bias may be nil.
func (n *node) selfAttention(projected, mask, past, bias *ir.Value) []*ir.Value {
	if n.flag("do_rotary") || n.flag("past_present_share_buffer") && past != nil {
		unsupportedf("do_rotary and past_present_share_buffer, which ONNX Runtime too has only on a GPU")
	}
	third := projected.Size(-1).Div(shape.Fixed(3))
	widths := shape.Shape{third, third, third}
	if stated := n.attrInts("qkv_hidden_sizes"); len(stated) == len(widths) {
		widths = shape.FromInts(stated)
	} else if len(stated) > 0 {
		ir.Failf("there are %d qkv_hidden_sizes, but must be 3", len(stated))
	}
	heads := shape.Fixed(n.requiredInt("num_heads"))
	n.Require("the number of heads", heads, ir.IsAtLeast, one)
	parts := n.splitInto(projected, -1, widths)
	for i, part := range parts {
		n.Require("the remainder of a hidden size over the heads", widths[i].Mod(heads), ir.IsEqual, zero)
		parts[i] = n.byHead(part, "num_heads")
	}
	q, k, v := parts[0], parts[1], parts[2]
	var present *ir.Value
	if past != nil || n.wants(1) {
		present = n.Concat(0, n.Unsqueeze(k, 0), n.Unsqueeze(v, 0))
	}
	if past != nil {
		present = n.Concat(-2, past, present)
		k, v = n.element(present, 0, 0), n.element(present, 0, 1)
	}
	added := n.selfAttentionBias(elem.Computed(q.DType), scoreSizes{q.Shape[0], q.Shape[2], k.Shape[2]}, mask, bias)
	return []*ir.Value{n.likeQueries(n.Attention(ir.Attention{Scale: n.scoreScale(q)}, q, k, v, added)), present}
}

// scoreScale returns the attribute "scale", in which 0 stands for the default.
func (n *node) scoreScale(q *ir.Value) float64 {
	if scale := n.attrFloat("scale", 0); scale != 0 {
		return scale
	}
	return 1 / math.Sqrt(float64(n.intOf(n.Dim(q.Shape[3]), "the size of a head")))
}

// scoreSizes are those of attention's scores, the heads aside. The queries are the last of the keys.
type scoreSizes struct{ batch, queries, keys shape.Size }

func (s scoreSizes) past() shape.Size { return s.keys.Sub(s.queries) }

// selfAttentionBias returns all that is added to the scores, or nil. It is finite, so a query that sees no key still
// has a result.
func (n *node) selfAttentionBias(t dtype.Type, s scoreSizes, mask, bias *ir.Value) *ir.Value {
	none, filter := n.Number(t, 0), n.attrFloat("mask_filter_value", -10000)
	sum := none
	if mask != nil {
		sum = n.Select(n.hiddenKeys(s, mask), n.Number(t, filter), none)
	}
	if n.flag("unidirectional") {
		query := n.Add(n.positions(s.queries, 0, 2), n.Dim(s.past()))
		sum = n.Select(n.Binary(elem.Greater, n.Iota(s.keys), query), n.Number(t, -math.MaxFloat32), sum)
	}
	switch {
	case bias != nil && bias.Rank() != 4:
		ir.Failf("the attention_bias must have rank 4")
	case bias != nil:
		return n.Add(n.wide(bias), sum)
	case sum == none:
		return nil
	}
	return sum
}

// hiddenKeys returns, with rank 4, where a mask of any of the forms hides a key.
func (im *importer) hiddenKeys(s scoreSizes, mask *ir.Value) *ir.Value {
	requireIntegers(mask, "the mask")
	switch mask.Rank() {
	case 1:
		return im.outsideBounds(s, im.Cast(mask, dtype.I64))
	case 2:
		if width := mask.Shape[1]; width != s.keys { // one column is the same for all keys, and stands for no mask
			im.Require("the width of the mask", width, ir.IsOneOrEqual, s.keys)
			mask = im.Select(im.is(im.Dim(width), elem.Equal, 1), im.Like(mask, 1), mask)
		}
		mask = im.Unsqueeze(im.Broadcast(mask, shape.Shape{s.batch, s.keys}), 1, 2)
	case 3:
		mask = im.Unsqueeze(im.Conform(mask, shape.Shape{s.batch, s.queries, s.keys}), 1)
	case 4: // a square for the longest sequence
		mask = im.Conform(mask, shape.Shape{s.batch, one, mask.Shape[2], mask.Shape[2]})
		im.Require("the side of the mask", mask.Shape[2], ir.IsAtLeast, s.keys)
		mask = im.Narrow(im.Narrow(mask, 2, s.past(), s.queries), 3, zero, s.keys)
	default:
		ir.Failf("the mask must have a rank from 1 to 4")
	}
	return im.is(mask, elem.LessEqual, 0)
}

// outsideBounds reads a vector that has the end of each sample's keys. Twice as long, it has their starts next. With
// 3*batch + 2 numbers, the rest are offsets of packed sequences, which these are not.
func (im *importer) outsideBounds(s scoreSizes, bounds *ir.Value) *ir.Value {
	length, withStarts := bounds.Shape[0], s.batch.Mul(two)
	key := im.Iota(s.keys)
	from := func(first shape.Size) *ir.Value { return im.alignAt(im.Narrow(bounds, 0, first, s.batch), 0, 4) }
	if length == s.batch {
		return im.Binary(elem.GreaterEqual, key, from(zero))
	}
	miss := distance(length, s.batch).Min(distance(length, withStarts)).Min(distance(length, withStarts.Add(s.batch).Add(two)))
	im.Require("the distance of the mask's length from batch, 2*batch or 3*batch + 2", miss, ir.IsEqual, zero)
	hasStarts := im.Binary(elem.Equal, im.Dim(length), im.Dim(withStarts))
	starts := im.Select(hasStarts, from(length.Sub(s.batch)), im.Dim(zero))
	return im.Binary(elem.Or, im.Binary(elem.GreaterEqual, key, from(zero)), im.Binary(elem.Less, key, starts))
}
