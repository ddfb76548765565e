package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// These are the layers of state-space and linear-attention models, which hand a state of fixed size to the next run.

func causalConvWithState(n *node) []*ir.Value {
	x, filters := n.ranked(0, 3), n.fixed(n.ranked(1, 3), "the filters")
	channels, _ := filters.Shape[0].Int()
	x = n.Conform(x, shape.Shape{x.Shape[0], filters.Shape[0], x.Shape[2]})
	stateShape := shape.Shape{x.Shape[0], x.Shape[1], filters.Shape[2].Sub(one)}
	past := n.Broadcast(n.Like(x, 0), stateShape)
	if n.has(3) {
		past = n.Conform(n.in(3), stateShape)
	}
	whole := n.Concat(2, past, x)
	y := n.Apply(ir.Conv{Window: ir.FilterWindow(filters), Groups: channels, Result: x.DType}, whole, filters)
	if y = n.withBias(y, 2); n.choice("activation", "none", "silu", "swish") != "none" {
		y = n.Apply(ir.Silu, y)
	}
	return []*ir.Value{y, n.Narrow(whole, 2, x.Shape[2], stateShape[2])}
}

// The optional inputs of LinearAttention.
const (
	pastState = 3 + iota
	decayRates
	updateRates
)

// linearAttention is a loop over the tokens. Its state is [batch, heads, key depth, value depth].
func linearAttention(n *node) []*ir.Value {
	n.irrelevant("chunk_size")
	queryHeads, stated := n.requiredInt("q_num_heads"), n.requiredInt("kv_num_heads")
	if stated < 1 || queryHeads < 1 || queryHeads%stated != 0 {
		ir.Failf("q_num_heads is %d, but must be a positive multiple of kv_num_heads, which is %d", queryHeads, stated)
	}
	queries := n.ranked(0, 3)
	batch, tokens, heads, group := queries.Shape[0], queries.Shape[1], shape.Fixed(stated), shape.Fixed(queryHeads/stated)
	keyDepth, valueDepth := queries.Shape[2].Div(shape.Fixed(queryHeads)), n.ranked(2, 3).Shape[2].Div(heads)
	// byToken returns an input [batch, tokens, sizes.Count()] as [tokens, batch, sizes...].
	byToken := func(input int, sizes ...shape.Size) *ir.Value {
		x := n.Conform(n.floating(n.in(input)), shape.Shape{batch, tokens, shape.Shape(sizes).Count()})
		return n.Permute(n.Reshape(x, slices.Concat(x.Shape[:2], sizes)), 1, 0, 2, 3, 4)
	}
	scale := n.attrFloat("scale", 0)
	if scale == 0 {
		scale = 1 / math.Sqrt(float64(n.intOf(n.Dim(keyDepth), "the size of a head")))
	}
	spec := ir.LoopSpec{Trips: tokens, SameShapes: true, Scanned: []*ir.Value{
		byToken(0, heads, group, keyDepth), byToken(1, heads, one, keyDepth), byToken(2, heads, one, valueDepth),
	}}
	rule := n.choice("update_rule", "gated_delta", "linear", "gated", "delta")
	decays, corrects := rule == "gated" || rule == "gated_delta", rule == "delta" || rule == "gated_delta"
	if decays { // by one rate for each head, or for each row of its state
		rows := n.ranked(decayRates, 3).Shape[2].Div(heads)
		n.Require("the number of decay rates for a head", rows, ir.IsOneOrEqual, keyDepth)
		spec.Scanned = append(spec.Scanned, n.Unary(elem.Exp, byToken(decayRates, heads, rows, one)))
	}
	if corrects {
		rates := n.ranked(updateRates, 3).Shape[2]
		n.Require("the number of update rates", rates, ir.IsOneOrEqual, heads)
		spec.Scanned = append(spec.Scanned, byToken(updateRates, rates, one, one))
	}
	stateShape, stateType := shape.Shape{batch, heads, keyDepth, valueDepth}, queries.DType
	first := n.Broadcast(n.Like(spec.Scanned[0], 0), stateShape)
	if n.has(pastState) {
		first, stateType = n.Cast(n.Conform(n.in(pastState), stateShape), first.DType), n.in(pastState).DType
	}
	spec.Carried = []*ir.Value{first}

	results := n.Loop(spec, func(_ *ir.Value, carried, token []*ir.Value) []*ir.Value {
		state, q, k, v := carried[0], token[0], token[1], token[2]
		if decays {
			state = n.Mul(state, n.Broadcast(token[3], stateShape))
		}
		if corrects {
			v = n.Mul(n.Sub(v, n.MatMul(k, state)), n.Broadcast(token[len(token)-1], v.Shape))
		}
		state = n.Add(state, n.Mul(n.Transpose(k), v))
		return []*ir.Value{state, n.times(n.MatMul(q, state), scale)}
	})
	y := n.Permute(n.Flatten(results[1], 2, 5), 1, 0, 2)
	return []*ir.Value{n.Cast(y, queries.DType), n.Cast(results[0], stateType)}
}
