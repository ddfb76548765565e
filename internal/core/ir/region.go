package ir

import (
	"cmp"
	"slices"

	"github.com/kn/kn/shape"
)

// A Region is a branch or a loop body that has been built, but is not yet part of a node.
// It may read any value that was made before it.
type Region struct {
	Params, Results []*Value

	nodes   []*Node
	checks  []Check
	defined map[string]*Node
	hoisted map[*Value]*Value // to the value outside that takes its place
}

// Trace records what build appends, instead of adding it to the graph. Of the values that it makes, only constants
// may be used afterwards. Nothing else is kept if build fails, or if the region is dropped.
func (b *Builder) Trace(params []Type, build func(params []*Value) []*Value) *Region {
	r, outer, checks := &Region{}, b.graph, b.Checks
	b.graph.Nodes, b.Checks = nil, Checks{Source: b.Source}
	defer func() {
		for _, n := range b.graph.Nodes {
			if _, isConstant := n.Op.(Constant); isConstant {
				outer.Nodes = append(outer.Nodes, n)
			} else {
				n.enclosed, r.nodes = true, append(r.nodes, n)
			}
		}
		r.checks, r.defined = b.pending, definers(r.nodes)
		outer.ValueCount = b.graph.ValueCount
		b.graph, b.Checks = outer, checks
	}()
	for _, t := range params {
		r.Params = append(r.Params, b.Apply(Input{Type: t}))
	}
	r.Results = slices.Clone(build(slices.Clone(r.Params)))
	inScope(r.Results...)
	if len(b.graph.Inputs) != len(outer.Inputs) || len(b.graph.Outputs) != len(outer.Outputs) {
		Failf("a branch or a loop body cannot add inputs or outputs to the graph")
	}
	return r
}

// InScope reports whether v can be an operand: it was not made in a region that has ended.
func (v *Value) InScope() bool { return !v.Node.enclosed }

func inScope(values ...*Value) {
	for _, v := range values {
		if !v.InScope() {
			Failf("a value is used outside the branch or loop body that made it")
		}
	}
}

// Hides reports whether a size depends on a symbol that is defined within r, or on one of the others given.
func (r *Region) Hides(size shape.Size, others ...shape.Size) bool {
	return slices.ContainsFunc(size.Symbols(), func(name string) bool {
		return r.defined[name] != nil || slices.Contains(others, shape.Symbol(name))
	})
}

// hoist moves out of a loop's body the nodes that give the same on every trip and cannot fail. Views also stay in it,
// where they cost nothing.
func (b *Builder) hoist(r *Region, varying []shape.Size) {
	source, outside := b.Source, map[*Value]*Value{}
	r.hoisted = map[*Value]*Value{}
	r.nodes = slices.DeleteFunc(r.nodes, func(n *Node) bool {
		args := make([]*Value, len(n.Args))
		for i, arg := range n.Args {
			if args[i] = arg; !arg.InScope() {
				args[i] = outside[arg]
			}
		}
		if slices.Contains(args, nil) || !r.isSafeOutside(n, varying) {
			return false
		}
		b.Source = n.Source
		v := n.Results[0]
		if outside[v] = b.Apply(n.Op, args...); !IsView(n.Op) {
			r.hoisted[v] = outside[v]
		}
		return !IsView(n.Op)
	})
	b.Source = source
}

func (r *Region) isSafeOutside(n *Node, varying []shape.Size) bool {
	switch n.Op.(type) {
	case Input, Control, Composite:
		return false
	}
	var checks Checks
	n.Op.Infer(&checks, TypesOf(n.Args))
	safe := !n.MayFault() && len(checks.pending) == 0 && len(n.Results) == 1
	n.EachSize(func(size shape.Size) { safe = safe && size.AtLeast(zero) && !r.Hides(size, varying...) })
	return safe
}

// captures returns the values, other than constants, that regions read from around them.
func captures(regions ...*Region) []*Value {
	var found []*Value
	seen := map[*Value]bool{}
	note := func(r *Region, values []*Value) {
		for _, v := range values {
			if v = cmp.Or(r.hoisted[v], v); v.InScope() && v.Data() == nil && !seen[v] {
				found, seen[v] = append(found, v), true
			}
		}
	}
	for _, r := range regions {
		for _, n := range r.nodes {
			note(r, n.Args)
		}
		note(r, r.Results)
	}
	return found
}

// graph returns r as a graph whose inputs are its parameters and then the captured values.
func (r *Region) graph(captured []*Value) *Graph {
	var b Builder
	mapped := map[*Value]*Value{}
	for _, v := range slices.Concat(r.Params, captured) {
		mapped[v] = b.Input("", v.Type)
	}
	for _, check := range r.checks {
		b.add(check)
	}
	find := func(v *Value) *Value {
		if v = cmp.Or(r.hoisted[v], v); mapped[v] == nil {
			mapped[v] = b.Apply(Constant{v.Data()})
		}
		return mapped[v]
	}
	for _, n := range r.nodes[len(r.Params):] {
		b.Source = n.Source
		args := make([]*Value, len(n.Args))
		for i, arg := range n.Args {
			args[i] = find(arg)
		}
		for i, v := range b.ApplyAll(n.Op, args...) {
			mapped[n.Results[i]] = v
		}
	}
	for _, v := range r.Results {
		b.Output("", find(v))
	}
	return b.Graph()
}
