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
	how := scoring{dtype: t, scale: scale, softcap: n.attrFloat("softcap", 0)}
	mode := n.attrInt("qk_matmul_output_mode", 0)
	if mode < 0 || mode > 3 {
		ir.Failf("the qk_matmul_output_mode is %d, but must be from 0 to 3", mode)
	}
	if n.wants(3) {
		how.shown = plainScores + scoreForm(mode)
	}
	how.bias, how.peaks = n.attentionBias(q, k.Shape[2], past)
	y, shown := n.attendByGroups(how, q, k, v)
	return []*ir.Value{n.likeQueries(y), k, v, shown}
}

// A scoreForm is a step on the way from the scores to the weights.
type scoreForm int

const (
	plainScores scoreForm = iota + 1
	cappedScores
	maskedScores
	softmaxScores
)

// A scoring says how attention weighs the keys.
type scoring struct {
	dtype          dtype.Type // of the operands
	scale, softcap float64
	// bias is added to the scores, and sink is the score of one more key whose value is 0. Each has rank 4, or is nil.
	bias, sink *ir.Value
	// peaks are -Inf for just those queries that the bias leaves with no key. They have rank 4, or are nil if there are none.
	peaks *ir.Value
	shown scoreForm // that is wanted as a result, or 0
}

// attendByGroups takes [batch, heads, sequence, depth], with fewer heads for the keys and the values if they are shared.
func (im *importer) attendByGroups(how scoring, q, k, v *ir.Value) (y, shown *ir.Value) {
	// The query heads that share a key head get an axis of their own, along which the keys broadcast.
	heads := shape.Shape{k.Shape[1], q.Shape[1].Div(k.Shape[1])}
	if heads[1] == one {
		heads = heads[:1]
	}
	group := func(x *ir.Value) *ir.Value {
		if x == nil {
			return nil
		}
		split := heads
		if x.Shape[1] != q.Shape[1] {
			split = shape.Shape{x.Shape[1], one}[:len(heads)]
		}
		return im.Reshape(im.Cast(x, how.dtype), slices.Concat(x.Shape[:1], split, x.Shape[2:]))
	}
	ungroup := func(x *ir.Value) *ir.Value { return im.Cast(im.Flatten(x, 1, 1+len(heads)), q.DType) }
	how.bias, how.sink, how.peaks = group(how.bias), group(how.sink), group(how.peaks)
	if y, shown = im.attend(how, group(q), group(k), group(v)); shown != nil {
		shown = ungroup(shown)
	}
	return ungroup(y), shown
}

// attend spells the scores out only if it has to.
func (im *importer) attend(how scoring, q, k, v *ir.Value) (y, shown *ir.Value) {
	// A query that sees no key gives zeros. The bias alone decides that: ir.Attention's ZeroNaN would also hide a NaN
	// in the queries or the keys. Such a row's bias becomes zeros first, or its gradient would be NaN.
	unlessHidden := func(x *ir.Value) *ir.Value { return x }
	if how.peaks != nil {
		hidden := im.is(how.peaks, elem.Equal, math.Inf(-1))
		unlessHidden = func(x *ir.Value) *ir.Value { return im.Select(hidden, im.Like(x, 0), x) }
	}
	if how.softcap <= 0 && how.shown == 0 && how.sink == nil {
		return unlessHidden(im.Attention(ir.Attention{Scale: how.scale}, q, k, v, unlessHidden(how.bias))), nil
	}
	scores := im.times(im.MatMul(im.wide(q), im.Transpose(im.wide(k))), how.scale)
	capped := scores
	if how.softcap > 0 {
		capped = im.times(im.Unary(elem.Tanh, im.over(scores, how.softcap)), how.softcap)
	}
	masked, logits := capped, capped
	if how.bias != nil {
		masked, logits = im.Add(capped, im.wide(how.bias)), im.Add(capped, im.wide(unlessHidden(how.bias)))
	}
	keys := logits.Size(-1)
	if how.sink != nil {
		logits = im.Concat(-1, logits, im.Broadcast(im.wide(how.sink), logits.WithSize(logits.Rank()-1, one).Shape))
	}
	weights := im.Narrow(im.Apply(ir.Softmax{}, logits), -1, zero, keys)
	return unlessHidden(im.MatMul(weights, im.wide(v))), []*ir.Value{nil, scores, capped, masked, unlessHidden(weights)}[how.shown]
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

// attentionBias returns those two fields of a scoring.
func (n *node) attentionBias(q *ir.Value, total, past shape.Size) (bias, peaks *ir.Value) {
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
	unbounded, first, last := bias, n.Dim(zero), n.Dim(total)
	if left >= 0 {
		first = n.plus(query, -float64(left))
		keepKeys(elem.GreaterEqual, first)
	}
	if right >= 0 {
		last = n.plus(query, float64(right))
		keepKeys(elem.LessEqual, last)
	}
	if bias == unmasked {
		return nil, nil
	}
	// The bias stays as small as it is, but takes on the keys, and the other sizes of the scores wherever it varies.
	sizes := shape.Shape{q.Shape[0], q.Shape[1], q.Shape[2], total}
	for fromEnd := 2; fromEnd <= len(sizes); fromEnd++ {
		if fromEnd > bias.Rank() || bias.Size(-fromEnd) == one {
			sizes[len(sizes)-fromEnd] = one
		}
	}
	switch bias = n.Broadcast(bias, sizes); {
	case !n.has(3) && !n.has(6) && (left < 0 || total.AtLeast(past.Add(q.Shape[2]))):
		return bias, nil
	case sizes[2] == one || unbounded.Rank() >= 2 && unbounded.Size(-2) != one:
		return bias, n.ReduceKeeping(elem.ReduceMax, bias, -1)
	}
	return bias, n.Select(n.seesAny(unbounded, first, last, sizes), unmasked, never)
}

// seesAny reports, for each query, whether a mask of the keys shows any from a first to a last. It counts them, so that
// nothing with the sizes of the scores has to exist.
func (im *importer) seesAny(mask, first, last *ir.Value, scores shape.Shape) *ir.Value {
	rows := func(count shape.Size) shape.Shape { return shape.Shape{scores[0], scores[1], count, one} }
	shown := im.Cast(im.is(mask, elem.NotEqual, math.Inf(-1)), dtype.I64)
	shown = im.Transpose(im.Broadcast(shown, shape.Shape{scores[0], scores[1], one, scores[3]}))
	counts := im.Pad(im.Apply(ir.Cumulative{Op: elem.Add, Axis: 2}, shown), shape.Of(0, 0, 1, 0), shape.Of(0, 0, 0, 0), im.Dim(zero))
	before := func(key *ir.Value) *ir.Value {
		return im.GatherAlong(counts, im.Broadcast(im.Clamp(key, im.Dim(zero), im.Dim(scores[3])), rows(scores[2])), 2)
	}
	return im.Binary(elem.Less, before(first), before(im.plus(last, 1)))
}

func rotaryEmbedding(n *node) *ir.Value {
	x := n.byHead(n.wide(n.in(0)), "num_heads")
	turned := x.Shape[3]
	if stated := n.attrInt("rotary_embedding_dim", 0); stated != 0 {
		turned = shape.Fixed(stated)
	}
	half := turned.Div(two)
	n.Require("the remainder of the rotated size over 2", turned.Mod(two), ir.IsEqual, zero)
	table := func(i int) *ir.Value {
		rows := n.in(i)
		if n.has(3) {
			rows = n.Gather(rows, n.in(3), 0)
		}
		return n.Unsqueeze(n.Broadcast(n.wide(rows), shape.Shape{x.Shape[0], x.Shape[2], half}), 1)
	}
	y := n.rotate(x, ir.Complex{Re: table(1), Im: table(2)}, n.flag("interleaved"))
	return n.Cast(n.likeQueries(y), n.in(0).DType)
}

// rotate multiplies pairs at the start of each head of x by the turns, which are [batch or 1, 1, sequence, pairs].
func (im *importer) rotate(x *ir.Value, turns ir.Complex, interleaved bool) *ir.Value {
	half := turns.Re.Shape[3]
	turned := half.Mul(two)
	im.Require("the size of a head", x.Shape[3], ir.IsAtLeast, turned)
	parts := im.splitInto(x, 3, shape.Shape{turned, x.Shape[3].Sub(turned)})
	var y *ir.Value
	if interleaved {
		// Each element meets its neighbour and a table of the whole width, so that one operand alone is out of order.
		table := func(even, odd *ir.Value) *ir.Value { return im.Flatten(im.stack(4, even, odd), 3, 5) }
		neighbours := im.Flatten(im.Flip(im.Reshape(parts[0], append(slices.Clip(x.Shape[:3]), half, two)), 4), 3, 5)
		y = im.Add(im.Mul(parts[0], table(turns.Re, turns.Re)), im.Mul(neighbours, table(im.Unary(elem.Neg, turns.Im), turns.Im)))
	} else {
		pair := im.splitInto(parts[0], 3, shape.Shape{half, half})
		z := im.Bilinear(im.Mul, ir.Complex{Re: pair[0], Im: pair[1]}, turns)
		y = im.Concat(3, z.Re, z.Im)
	}
	if turned != x.Shape[3] {
		y = im.Concat(3, y, parts[1])
	}
	return y
}
