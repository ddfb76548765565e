package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// byHead returns x as [batch, heads, sequence, depth]. An attribute has the heads of [batch, sequence, hidden].
func (n *node) byHead(x *ir.Value, attribute string) *ir.Value {
	switch heads := shape.Fixed(n.attrInt(attribute, 0)); {
	case x.Rank() == 4:
		if heads != zero {
			n.Require("the number of heads", x.Shape[1], ir.IsEqual, heads)
		}
		return x
	case x.Rank() == 3 && heads.AtLeast(one):
		return n.Permute(n.Reshape(x, shape.Shape{x.Shape[0], x.Shape[1], heads, x.Shape[2].Div(heads)}), 0, 2, 1, 3)
	}
	ir.Failf("%v must have rank 4, or rank 3 and the attribute %q", x.Type, attribute)
	return nil
}

// likeQueries undoes byHead if input 0 had rank 3.
func (n *node) likeQueries(y *ir.Value) *ir.Value {
	if n.in(0).Rank() == 4 {
		return y
	}
	return n.Flatten(n.Permute(y, 0, 2, 1, 3), 2, 4)
}

func attention(n *node) []*ir.Value {
	q, k, v := n.byHead(n.in(0), "q_num_heads"), n.byHead(n.in(1), "kv_num_heads"), n.byHead(n.in(2), "kv_num_heads")
	past := zero
	if n.has(4) || n.has(5) {
		past, k, v = n.ranked(4, 4).Shape[2], n.Concat(2, n.in(4), k), n.Concat(2, n.in(5), v)
	}
	scale := n.attrFloat("scale", 0)
	if !n.hasAttribute("scale") {
		scale = 1 / math.Sqrt(float64(n.intOf(n.Dim(q.Shape[3]), "the size of a head")))
	}
	t := q.DType
	if n.attrType("softmax_precision", t) == dtype.F64 || v.DType == dtype.F64 {
		t = dtype.F64
	} else if v.DType != t {
		t = dtype.F32
	}
	// The query heads that share a key head get an axis of their own, along which the keys broadcast.
	heads := shape.Shape{k.Shape[1], q.Shape[1].Div(k.Shape[1])}
	if heads[1] == one {
		heads = heads[:1]
	}
	group := func(x *ir.Value) *ir.Value {
		split := heads
		if x.Shape[1] != q.Shape[1] {
			split = shape.Shape{x.Shape[1], one}[:len(heads)]
		}
		return n.Reshape(n.Cast(x, t), slices.Concat(x.Shape[:1], split, x.Shape[2:]))
	}
	ungroup := func(x *ir.Value) *ir.Value { return n.Cast(n.Flatten(x, 1, 1+len(heads)), q.DType) }
	bias, mayHideRows := n.attentionBias(q, k.Shape[2], past)
	if bias != nil {
		bias = group(bias)
	}
	y, shown := n.attend(scale, group(q), group(k), group(v), bias, mayHideRows)
	results := []*ir.Value{n.likeQueries(ungroup(y)), k, v}
	if shown != nil {
		results = append(results, ungroup(shown))
	}
	return results
}

// attend also returns the form of the scores that is asked for, if it has to spell them out. bias may be nil.
func (n *node) attend(scale float64, q, k, v, bias *ir.Value, mayHideRows bool) (y, shown *ir.Value) {
	limit, wanted := n.attrFloat("softcap", 0), n.attrInt("qk_matmul_output_mode", 0)
	if wanted < 0 || wanted > 3 {
		ir.Failf("the qk_matmul_output_mode is %d, but must be from 0 to 3", wanted)
	}
	// A query that sees no key gives zeros. The bias alone decides that: ir.Attention's ZeroNaN would also hide a NaN
	// in the queries or the keys. Such a row's bias becomes zeros first, or its gradient would be NaN.
	unlessHidden := func(x *ir.Value) *ir.Value { return x }
	if mayHideRows {
		hidden := n.is(n.ReduceKeeping(elem.ReduceMax, bias, -1), elem.Equal, math.Inf(-1))
		unlessHidden = func(x *ir.Value) *ir.Value { return n.Select(hidden, n.Like(x, 0), x) }
	}
	if limit <= 0 && !n.wants(3) {
		return unlessHidden(n.Attention(ir.Attention{Scale: scale}, q, k, v, unlessHidden(bias))), nil
	}
	scores := n.times(n.MatMul(n.wide(q), n.Transpose(n.wide(k))), scale)
	capped := scores
	if limit > 0 {
		capped = n.times(n.Unary(elem.Tanh, n.over(scores, limit)), limit)
	}
	masked, logits := capped, capped
	if bias != nil {
		masked, logits = n.Add(capped, n.wide(bias)), n.Add(capped, n.wide(unlessHidden(bias)))
	}
	weights := n.Apply(ir.Softmax{}, logits)
	return unlessHidden(n.MatMul(weights, n.wide(v))), []*ir.Value{scores, capped, masked, unlessHidden(weights)}[wanted]
}

// windowSize returns how far a query sees to one side, or -1 if there is no bound.
func (n *node) windowSize(attribute string) int {
	if n.opset < 25 {
		return -1
	}
	size := n.attrInt(attribute, -1)
	if size < -1 {
		ir.Failf("the attribute %q is %d, but must be at least -1", attribute, size)
	}
	return min(size, ir.MaxBound)
}

// attentionBias returns what is added to the scores, with rank 4, or nil. A query may be left with no key at all only
// if mayHideRows is set.
func (n *node) attentionBias(q *ir.Value, total, past shape.Size) (bias *ir.Value, mayHideRows bool) {
	never, unmasked := n.Like(q, math.Inf(-1)), n.Like(q, 0)
	bias = unmasked
	if mask := n.optional(3); mask != nil {
		if mask.DType == dtype.Bool {
			mask = n.Select(mask, unmasked, never)
		}
		// From opset 24 on, a mask that is too short hides the last keys. Before, it broadcasts like any other axis.
		if bias = n.Cast(mask, q.DType); n.opset >= 24 && mask.Rank() > 0 {
			after := make(shape.Shape, mask.Rank())
			after[len(after)-1] = total.Sub(mask.Size(-1))
			n.Require("the number of keys", total, ir.IsAtLeast, mask.Size(-1))
			bias = n.Pad(bias, make(shape.Shape, len(after)), after, never)
		}
	}
	key, firstQuery := n.Iota(total), n.Dim(past)
	keepKeys := func(op elem.BinaryOp, bound *ir.Value) { bias = n.Select(n.Binary(op, key, bound), bias, never) }
	if n.has(6) {
		filled := n.alignAt(n.ranked(6, 1), 0, 4)
		keepKeys(elem.Less, filled)
		if !n.has(4) { // in a cache that is kept outside, the queries are the last positions that are filled
			firstQuery = n.Sub(filled, n.Dim(q.Shape[2]))
		}
	}
	query := n.Add(n.positions(q.Shape[2], 0, 2), firstQuery)
	left, right := n.windowSize("left_window_size"), n.windowSize("right_window_size")
	if n.flag("is_causal") {
		right = 0
	}
	if left >= 0 {
		keepKeys(elem.GreaterEqual, n.plus(query, -float64(left)))
	}
	if right >= 0 {
		keepKeys(elem.LessEqual, n.plus(query, float64(right)))
	}
	if bias == unmasked {
		return nil, false
	}
	// The bias stays as small as it is, but takes on the keys, and the other sizes of the scores wherever it varies.
	sizes := shape.Shape{q.Shape[0], q.Shape[1], q.Shape[2], total}
	for fromEnd := 2; fromEnd <= len(sizes); fromEnd++ {
		if fromEnd > bias.Rank() || bias.Size(-fromEnd) == one {
			sizes[len(sizes)-fromEnd] = one
		}
	}
	return n.Broadcast(bias, sizes), n.has(3) || n.has(6) || left >= 0 && !total.AtLeast(past.Add(q.Shape[2]))
}

func rotaryEmbedding(n *node) *ir.Value {
	x := n.byHead(n.wide(n.in(0)), "num_heads")
	turned := x.Shape[3]
	if stated := n.attrInt("rotary_embedding_dim", 0); stated != 0 {
		turned = shape.Fixed(stated)
	}
	half := turned.Div(two)
	table := func(i int) *ir.Value {
		rows := n.in(i)
		if n.has(3) {
			rows = n.Gather(rows, n.in(3), 0)
		}
		return n.Unsqueeze(n.Broadcast(n.wide(rows), shape.Shape{x.Shape[0], x.Shape[2], half}), 1)
	}
	cos, sin := table(1), table(2)
	// The two halves of a pair lie side by side if interleaved, and otherwise half the depth apart.
	split, pairAxis := shape.Shape{two, half}, 3
	if n.flag("interleaved") {
		split, pairAxis = shape.Shape{half, two}, 4
	}
	parts := n.splitInto(x, 3, shape.Shape{turned, x.Shape[3].Sub(turned)})
	pair := n.splitInto(n.Reshape(parts[0], slices.Concat(x.Shape[:3], split)), pairAxis, shape.Shape{one, one})
	turn := complexValue{n.Unsqueeze(cos, pairAxis), n.Unsqueeze(sin, pairAxis)}
	z := n.complexProduct(complexValue{pair[0], pair[1]}, turn)
	y := n.Flatten(n.Concat(pairAxis, z.re, z.im), 3, 5)
	if turned != x.Shape[3] {
		y = n.Concat(3, y, parts[1])
	}
	return n.Cast(n.likeQueries(y), n.in(0).DType)
}
