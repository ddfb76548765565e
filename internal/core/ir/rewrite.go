package ir

import (
	"slices"

	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/shape"
)

// A Rewriter builds a new graph from an old one, node by node.
type Rewriter struct {
	Builder
	mapped []*Value // by old ID
}

// New returns the value of the new graph that stands for an old one, whose node must have been visited.
func (r *Rewriter) New(old *Value) *Value { return r.mapped[old.ID] }

// NewAll returns the new value for each old one.
func (r *Rewriter) NewAll(old []*Value) []*Value { return lookUp(r.mapped, old) }

func lookUp(table, values []*Value) []*Value {
	found := make([]*Value, len(values))
	for i, v := range values {
		found[i] = table[v.ID]
	}
	return found
}

// Rewrite returns a graph with the same inputs, outputs and checks, and without dead nodes' work.
// visit sees each live node in order with its new operands, and returns its new results, or nil to keep it.
// Whatever visit builds inherits the node's source. What it leaves unused stays until the next rewrite.
func Rewrite(g *Graph, visit func(r *Rewriter, old *Node, args []*Value) []*Value) *Graph {
	r := &Rewriter{mapped: make([]*Value, g.ValueCount)}
	r.Checks = g.checksSoFar()
	live := g.Live()
	r.graph.Nodes = make([]*Node, 0, len(live))
	for _, n := range live {
		r.Source = n.Source
		var results []*Value
		if input, ok := n.Op.(Input); ok {
			results = []*Value{r.Input(input.Name, input.Type)}
		} else if args := r.NewAll(n.Args); visit == nil {
			results = r.keep(n, args)
		} else if results = visit(r, n, args); results == nil {
			results = r.keep(n, args)
		}
		for i, old := range n.Results {
			if results[i].DType != old.DType {
				Must(0, bug.Errorf("a rewrite of %v changed %v to %v", n.Op, old.Type, results[i].Type))
			}
			r.mapped[old.ID] = r.Conform(results[i], old.Shape)
		}
	}
	for _, p := range g.Outputs {
		r.Output(p.Name, r.New(p.Value))
	}
	rewritten := r.Graph()
	rewritten.settled = r.settled
	return rewritten
}

// keep appends a copy of a node, which takes over args. Most nodes come through most passes unchanged, so this skips
// the type rule where the operands have their old types. The checks were carried over.
func (r *Rewriter) keep(old *Node, args []*Value) []*Value {
	if len(old.Results) != 1 || !slices.EqualFunc(args, old.Args, func(v, w *Value) bool { return v.Equal(w.Type) }) {
		return r.ApplyAll(old.Op, args...)
	}
	together := &struct {
		node    Node
		value   Value
		results [1]*Value
	}{}
	together.node = Node{Op: old.Op, Args: args, Results: together.results[:], Source: r.Source}
	together.value = Value{Type: old.Results[0].Type, Node: &together.node, ID: r.graph.ValueCount}
	together.results[0] = &together.value
	r.graph.ValueCount++
	r.graph.Nodes = append(r.graph.Nodes, &together.node)
	return together.node.Results
}

// Expand appends op, replacing it with its body, and so on within that, unless keep accepts it.
func (b *Builder) Expand(op Op, args []*Value, keep func(*Node) bool) []*Value {
	composite, ok := op.(Composite)
	if !ok {
		return b.ApplyAll(op, args...)
	}
	inner := Builder{Checks: Checks{Source: b.Source}}
	params := make([]*Value, len(args))
	for i, arg := range args {
		params[i] = inner.Input("", arg.Type)
	}
	if whole := inner.ApplyAll(op, params...); keep(whole[0].Node) {
		return b.ApplyAll(op, args...)
	}
	for _, v := range composite.Body(&inner, params) {
		inner.Output("", v)
	}
	return b.splice(inner.Graph(), args, substitution(nil), func(op Op, args ...*Value) []*Value {
		return b.Expand(op, args, keep)
	})
}

// Call appends a copy of another graph, with args for its inputs, and returns its outputs.
// The callee's symbols take their sizes from args; those that its nodes define are new for each call, and any
// others keep their names.
func (b *Builder) Call(callee *Graph, args []*Value) []*Value {
	if len(args) != len(callee.Inputs) {
		Failf("the graph takes %d inputs, not %d", len(callee.Inputs), len(args))
	}
	symbols := map[string]shape.Size{}
	for i, p := range callee.Inputs {
		if args[i].DType != p.Value.DType || args[i].Rank() != p.Value.Rank() {
			Failf("input %q must be %v, not %v", p.Name, p.Value.Type, args[i].Type)
		}
		for axis, size := range p.Value.Shape {
			name, isSymbol := size.Name()
			if _, taken := symbols[name]; isSymbol && !taken {
				symbols[name] = args[i].Shape[axis]
			}
		}
	}
	callee.renameDefined(symbols)
	return b.splice(callee, args, substitution(symbols), b.ApplyAll)
}

func (b *Builder) splice(
	g *Graph, args []*Value, substitute func(shape.Size) shape.Size, apply func(Op, ...*Value) []*Value,
) []*Value {
	mapped := make([]*Value, g.ValueCount)
	define := func(old, v *Value) { mapped[old.ID] = b.Conform(v, mapSizes(old.Shape, substitute)) }
	for i, p := range g.Inputs {
		define(p.Value, args[i])
	}
	for _, check := range g.Checks {
		check.A, check.B = substitute(check.A), substitute(check.B)
		b.add(check)
	}
	caller := b.Source
	for _, n := range g.Live() {
		op := n.Op
		if _, ok := op.(Input); ok {
			continue
		}
		if sized, ok := op.(SizedOp); ok {
			op = sized.MapSizes(substitute)
		}
		b.Source = n.Source.Join(caller)
		for i, v := range apply(op, lookUp(mapped, n.Args)...) {
			define(n.Results[i], v)
		}
	}
	b.Source = caller
	outputs := make([]*Value, len(g.Outputs))
	for i, p := range g.Outputs {
		outputs[i] = mapped[p.Value.ID]
	}
	return outputs
}

// Inline returns g with each composite that keep does not accept replaced by its body.
func Inline(g *Graph, keep func(*Node) bool) *Graph {
	return Rewrite(g, func(r *Rewriter, old *Node, args []*Value) []*Value { return r.Expand(old.Op, args, keep) })
}

// KeepNone is the argument to [Inline] that leaves only primitives.
func KeepNone(*Node) bool { return false }
