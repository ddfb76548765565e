package ir

import (
	"slices"

	"github.com/kn/kn/shape"
)

// WithLastOf returns g with just the last position on an axis of one output.
func (g *Graph) WithLastOf(output, axis int) *Graph {
	old := g.Outputs[output].Value
	axis = old.Axis(axis)
	// The optimizer cannot move a slice into a branch, which it sees as a graph of its own.
	branches, isBranch := old.Node.Op.(If)
	if isBranch = isBranch && len(g.Uses()[old.ID]) == 1; isBranch {
		result := slices.Index(old.Node.Results, old)
		branches = If{branches.Then.WithLastOf(result, axis), branches.Else.WithLastOf(result, axis), branches.mapped(substitution(nil))}
		branches.Results[result] = old.WithSize(axis, one)
		branches.Fresh = slices.DeleteFunc(branches.Fresh, func(size shape.Size) bool {
			return !slices.ContainsFunc(branches.Results, func(t Type) bool { return slices.Contains(t.Shape, size) })
		})
	}
	b := Builder{Checks: g.checksSoFar()}
	mapped := make([]*Value, g.ValueCount)
	for _, n := range g.Live() {
		b.Source = n.Source
		var results []*Value
		if input, ok := n.Op.(Input); ok {
			results = []*Value{b.Input(input.Name, input.Type)}
		} else if isBranch && n == old.Node {
			results = b.ApplyAll(branches, lookUp(mapped, n.Args)...)
		} else {
			results = b.ApplyAll(n.Op, lookUp(mapped, n.Args)...)
		}
		for i, v := range results {
			mapped[n.Results[i].ID] = v
		}
	}
	b.Source = old.Node.Source
	for i, p := range g.Outputs {
		v := mapped[p.Value.ID]
		if i == output {
			v = b.Narrow(v, axis, v.Shape[axis].Sub(one), one)
		}
		b.Output(p.Name, v)
	}
	return b.Graph()
}
