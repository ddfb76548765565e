package ir

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// VerifyPasses makes the optimizer verify the graph after every pass. Tests set it.
var VerifyPasses atomic.Bool

// Verify checks that every value is defined once, in g, before it is used, and has the type that its rule gives.
func (g *Graph) Verify() error {
	defined := make([]*Value, g.ValueCount)
	isDefined := func(v *Value) bool { return v != nil && v.ID < len(defined) && defined[v.ID] == v }
	checks := g.checksSoFar()
	var inputs []Port
	for i, n := range g.Nodes {
		err := Try(func() {
			if slices.ContainsFunc(n.Args, func(v *Value) bool { return !isDefined(v) }) {
				Failf("an operand is not defined before it in this graph")
			}
			if got, want := TypesOf(n.Results), n.Op.Infer(&checks, TypesOf(n.Args)); !slices.EqualFunc(got, want, Type.Equal) {
				Failf("the results are %v, but the rule gives %v", got, want)
			}
			for _, v := range n.Results {
				if v.Node != n || v.ID >= len(defined) || defined[v.ID] != nil {
					Failf("result %%%d has the wrong node or ID", v.ID)
				}
				defined[v.ID] = v
			}
			if control, ok := n.Op.(Control); ok {
				for _, subgraph := range control.Subgraphs() {
					Must(0, subgraph.Verify())
				}
			}
		})
		if err != nil {
			return fmt.Errorf("node %d, %v: %w", i, n.Op, err)
		}
		if input, ok := n.Op.(Input); ok {
			inputs = append(inputs, Port{input.Name, n.Results[0]})
		}
	}
	if !slices.Equal(inputs, g.Inputs) {
		return fmt.Errorf("the input nodes do not match the %d inputs", len(g.Inputs))
	}
	for _, p := range g.Outputs {
		if !isDefined(p.Value) {
			return fmt.Errorf("output %q is not defined in this graph", p.Name)
		}
	}
	return nil
}
