package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// The inputs of GroupQueryAttention.
const (
	groupQueries = iota
	groupKeys
	groupValues
	groupPastKeys
	groupPastValues
	groupLastPositions
	groupTotal
	groupCosines
	_ // the sines
	groupPositions
	groupBias
	groupSinks
)

// groupQueryAttention is causal, with a length for each sample. A sample's new tokens are the last of its length, or
// the first of all if they are more than that, as in a prompt that is padded at its end.
func groupQueryAttention(n *node) []*ir.Value {
	q, k, v := n.groupedHeads()
	past := func(input int) *ir.Value {
		if !n.has(groupPastKeys) && !n.has(groupPastValues) {
			return n.Broadcast(n.Like(k, 0), k.WithSize(2, zero).Shape)
		}
		return n.ranked(input, 4)
	}
	pastKeys, pastValues := past(groupPastKeys), past(groupPastValues)
	total := n.sizeOf(n.in(groupTotal), "the total length")
	at := n.place(cacheSizes{n.in(groupLastPositions), q.Shape[0], q.Shape[2], pastKeys.Shape[2], total})
	positions := n.Add(at.starts, n.positions(at.fresh, 1, 2))
	if interleaved := n.flag("rotary_interleaved"); n.flag("do_rotary") {
		turnedBy := positions
		if n.has(groupPositions) {
			requireIntegers(n.in(groupPositions), "the positions")
			turnedBy = n.Conform(n.in(groupPositions), positions.Shape)
		}
		turns := n.turnsAt(turnedBy, groupCosines)
		q, k = n.Cast(n.rotate(n.wide(q), turns, interleaved), q.DType), n.Cast(n.rotate(n.wide(k), turns, interleaved), k.DType)
	} else {
		for input := groupCosines; input <= groupPositions; input++ {
			n.optional(input) // exporters leave these in the layers that do not rotate
		}
	}
	k, v = n.updateCache(at, pastKeys, k), n.updateCache(at, pastValues, v)
	hidden := n.hiddenFrom(n.Unsqueeze(positions, 1, 3), total)
	how := n.groupScoring(q, hidden)
	y, shown := n.attendByGroups(how, q, n.Narrow(k, 2, zero, total), n.Narrow(v, 2, zero, total))
	if how.shown == maskedScores {
		shown = n.Select(hidden, n.Like(shown, 0), shown)
	}
	return []*ir.Value{n.likeQueries(y), k, v, shown}
}

// groupedHeads returns the queries, keys and values by head. They may all lie side by side in the first input.
func (n *node) groupedHeads() (q, k, v *ir.Value) {
	heads, shared := shape.Fixed(n.positiveInt("num_heads", 0)), shape.Fixed(n.positiveInt("kv_num_heads", 0))
	n.Require("the remainder of num_heads over kv_num_heads", heads.Mod(shared), ir.IsEqual, zero)
	x := n.ranked(groupQueries, 3)
	if !n.has(groupKeys) && !n.has(groupValues) {
		all := heads.Add(shared).Add(shared)
		parts := n.splitInto(n.inHeads(x, all, x.Shape[2].Div(all)), 1, shape.Shape{heads, shared, shared})
		return parts[0], parts[1], parts[2]
	}
	depth := x.Shape[2].Div(heads)
	like := func(input int) *ir.Value {
		return n.inHeads(n.Conform(n.in(input), x.WithSize(2, n.ranked(input, 3).Shape[2]).Shape), shared, depth)
	}
	return n.inHeads(x, heads, depth), like(groupKeys), like(groupValues)
}

// hiddenFrom returns where a key is after a query's position, or before its window.
func (n *node) hiddenFrom(query *ir.Value, keys shape.Size) *ir.Value {
	back := n.Sub(query, n.Iota(keys))
	hidden := n.is(back, elem.Less, 0)
	switch window := n.attrInt("local_window_size", -1); {
	case window > 0:
		return n.Binary(elem.Or, hidden, n.is(back, elem.GreaterEqual, float64(min(window, ir.MaxBound))))
	case window != -1:
		ir.Failf("the local_window_size is %d, but must be -1 or more than 0", window)
	}
	return hidden
}

func (n *node) groupScoring(q, hidden *ir.Value) scoring {
	how := scoring{dtype: q.DType, scale: n.scoreScale(q), softcap: n.attrFloat("softcap", 0)}
	seen := n.Like(q, 0)
	if n.has(groupBias) {
		seen = n.ranked(groupBias, 4)
		for axis, size := range (shape.Shape{q.Shape[0], q.Shape[1]}) {
			n.Require("a size of the attention_bias", seen.Shape[axis], ir.IsOneOrEqual, size)
		}
		// Like a cache, it may have room for more keys.
		n.Require("the keys of the attention_bias", seen.Shape[3], ir.IsAtLeast, hidden.Shape[3])
		seen = n.Narrow(seen, 3, zero, hidden.Shape[3])
		if seen.Shape[1] != one {
			seen = n.Broadcast(seen, hidden.WithSize(1, q.Shape[1]).Shape)
		}
	}
	how.bias = n.Select(hidden, n.Like(q, math.Inf(-1)), seen)
	if smooth := n.attrInt("smooth_softmax", 0); n.has(groupSinks) {
		how.sink = n.Unsqueeze(n.Conform(n.in(groupSinks), q.Shape[1:2]), 0, 2, 3)
	} else if smooth != -1 && asFlag("smooth_softmax", smooth) {
		how.sink = n.alignAt(n.Like(q, 0), 0, 4)
	}
	switch form := n.attrInt("qk_output", 0); form {
	case 0:
	case 1, 2:
		how.shown = maskedScores + scoreForm(form-1)
	default:
		ir.Failf("the qk_output is %d, but must be from 0 to 2", form)
	}
	return how
}

// cacheSizes are what decides where new tokens go in a cache.
type cacheSizes struct {
	lastPositions             *ir.Value // of each sample
	batch, fresh, past, total shape.Size
}

// A placement is where new tokens go in a cache.
type placement struct {
	cacheSizes
	starts *ir.Value  // [batch, 1]
	kept   shape.Size // the rows at the start of the past that no sample changes
}

func (im *importer) place(sizes cacheSizes) placement {
	if im.placed.cacheSizes == sizes && im.placed.starts.InScope() {
		return im.placed
	}
	requireIntegers(sizes.lastPositions, "seqlens_k")
	lengths := im.plus(im.Cast(im.shapedAs(sizes.lastPositions, "lengths in seqlens_k", sizes.batch), dtype.I64), 1)
	extreme := func(op elem.ReduceOp, of *ir.Value, limit shape.Size) shape.Size {
		return im.bind(im.Clamp(im.Reduce(op, of, 0), im.Dim(zero), im.Dim(limit)))
	}
	longest := extreme(elem.ReduceMax, lengths, shape.Fixed(ir.MaxBound))
	im.Require("the shortest length in seqlens_k, plus 1,", extreme(elem.ReduceMin, lengths, one), ir.IsAtLeast, one)
	im.Require("the total length", sizes.total, ir.IsAtLeast, sizes.fresh)
	im.Require("the total length, which bounds each in seqlens_k,", sizes.total, ir.IsAtLeast, longest)
	im.Require("the length of the past, which seqlens_k must not go beyond,", sizes.past, ir.IsAtLeast, longest.Sub(sizes.fresh))
	starts := im.Relu(im.Sub(lengths, im.Dim(sizes.fresh)))
	im.placed = placement{sizes, im.Unsqueeze(starts, 1), extreme(elem.ReduceMin, starts, sizes.past)}
	return im.placed
}

// updateCache returns, for each sample, its past, its fresh rows and then zeros. That is a concat onto the rows that
// stay, which an instance does in place where those are all of the past.
func (im *importer) updateCache(at placement, past, fresh *ir.Value) *ir.Value {
	sizes := fresh.WithSize(2, at.past).Shape
	for axis, size := range past.Shape {
		im.Require("a size of the past", size, ir.IsEqual, sizes[axis])
	}
	length := at.past.Max(at.total)
	offsets := im.Sub(im.Add(im.Iota(length.Sub(at.kept)), im.Dim(at.kept)), at.starts)
	token := im.Add(im.Clamp(offsets, im.Dim(zero), im.Dim(at.fresh.Sub(one))), im.Mul(im.positions(at.batch, 0, 2), im.Dim(at.fresh)))
	tokens := im.Flatten(im.Permute(im.StrictCast(fresh, fresh.DType), 0, 2, 1, 3), 0, 2)
	moved := im.Permute(im.Gather(tokens, token, 0), 0, 2, 1, 3)

	rest := im.Narrow(past, 2, at.kept, past.Shape[2].Sub(at.kept))
	rest = im.Apply(ir.Pad{Before: make(shape.Shape, 4), After: shape.Shape{zero, zero, length.Sub(at.past), zero}}, rest, im.Like(past, 0))
	offsets = im.Unsqueeze(offsets, 1, 3)
	tail := im.Select(im.Binary(elem.Less, offsets, im.Dim(at.fresh)), moved, im.Like(past, 0))
	tail = im.Select(im.is(offsets, elem.Less, 0), im.Conform(rest, moved.Shape), tail)
	return im.Concat(2, im.Narrow(past, 2, zero, at.kept), tail)
}
