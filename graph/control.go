package graph

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// SizeOf returns the one integer in v as a size, so that a shape or a number of trips can depend on data.
// A run fails if it is negative. It is the reverse of [Graph.ValueOf].
func (g *Graph) SizeOf(v Value) (size shape.Size) {
	g.build1("SizeOf", v, func(b *ir.Builder, v *ir.Value) *ir.Value {
		size = b.Bind(v)
		return v
	})
	return size
}

// If returns the results of one of two branches, as the one bool in condition says. Only that branch runs.
//
// Each function is called once, now, and builds its branch on g. It may use any earlier value, but the values that
// it makes leave it only as results. The results of the two may differ in their sizes, and in nothing else.
func (g *Graph) If(condition Value, then, otherwise func() []Value) []Value {
	branch := func(f func() []Value) *block {
		if f == nil {
			return &block{graph: g}
		}
		return &block{graph: g, build: func(Value, []Value) []Value { return f() }}
	}
	first, second := branch(then), branch(otherwise)
	return first.results("If", []Value{condition}, nil, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		trace := func(branch *block) *ir.Region {
			return b.Trace(nil, func([]*ir.Value) []*ir.Value { return branch.call(nil, nil) })
		}
		return b.If(args[0], trace(first), trace(second))
	})
}

// Loop runs a body a number of times. The body gets the index of the trip, as an i64 with no axes, and the state.
// It returns the next state, followed by any values to collect. Loop returns the last state, followed by each
// collected value of all trips, stacked along a new first axis.
//
// The state may change its sizes from trip to trip, but not its element types or ranks. The function builds the body
// on g, as a branch of [Graph.If] does, and is called again if the sizes turn out to change.
func (g *Graph) Loop(trips shape.Size, state []Value, body func(index Value, state []Value) []Value) []Value {
	step := &block{graph: g, build: body}
	return step.results("Loop", state, state, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		return b.Loop(ir.LoopSpec{Trips: trips, Carried: args}, func(index *ir.Value, state, _ []*ir.Value) []*ir.Value {
			return step.call(index, state)
		})
	})
}

// While is like [Graph.Loop], but runs for as long as the one bool that condition makes of the state is true.
// Cancelling the context of the run is the only other way out.
func (g *Graph) While(
	state []Value, condition func(state []Value) Value, body func(index Value, state []Value) []Value,
) []Value {
	step, test := &block{graph: g, build: body}, &block{graph: g}
	if condition != nil {
		test.build = func(_ Value, state []Value) []Value { return []Value{condition(state)} }
	}
	return step.results("While", state, state, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		withCondition := func(values []*ir.Value) []*ir.Value {
			if len(values) < len(args) {
				ir.Failf("the body returns %d values, but the state has %d", len(values), len(args))
			}
			return slices.Concat([]*ir.Value{b.Sole("the condition", test.call(nil, values[:len(args)])[0])}, values)
		}
		spec := ir.LoopSpec{Trips: ir.Endless, While: true, Carried: withCondition(args)}
		return b.Loop(spec, func(index *ir.Value, state, _ []*ir.Value) []*ir.Value {
			return withCondition(step.call(index, state[1:]))
		})[1:]
	})
}

// A block is a user's function that builds a branch or a loop's body.
type block struct {
	graph  *Graph
	build  func(index Value, state []Value) []Value
	called bool
	count  int // of its results
}

func (k *block) call(index *ir.Value, state []*ir.Value) []*ir.Value {
	if k.build == nil {
		ir.Failf("a function is nil")
	}
	d := k.graph.draft()
	results := k.build(Value(d.Ref(index)), k.graph.wrap(state))
	k.called, k.count = true, len(results)
	resolved := make([]*ir.Value, len(results))
	for i, v := range results {
		resolved[i] = d.Resolve(ir.Ref(v))
	}
	return resolved
}

// results builds an operation that has as many results as k. After an error they are zero Values, still that many,
// so that the caller can index them.
func (k *block) results(name string, operands, state []Value, f func(*ir.Builder, []*ir.Value) []*ir.Value) (results []Value) {
	k.graph.buildAll(name, operands, 0, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		results = k.graph.wrap(f(b, args))
		return nil
	})
	if k.graph.Err() == nil {
		return results
	}
	if !k.called && k.build != nil {
		k.count = len(k.build(Value{}, make([]Value, len(state))))
	}
	return make([]Value, max(k.count, len(state), 1))
}

func (g *Graph) wrap(values []*ir.Value) []Value {
	wrapped := make([]Value, len(values))
	for i, v := range values {
		wrapped[i] = Value(g.draft().Ref(v))
	}
	return wrapped
}
