package exec

import (
	"cmp"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
)

// checkGraph refuses a graph that is over a limit, before any work is spent on it or any weight is read.
func checkGraph(g *ir.Graph, owner *backend.Owner) error {
	// All else recurses through subgraphs, so the depth comes first.
	if err := checkNesting(g, 0, owner); err != nil {
		return err
	}
	err := eachValue(g, func(v *ir.Value) error { return owner.Limits.CheckRank(v.Rank()) })
	return cmp.Or(err, checkWeights(g, owner))
}

// checkWeights counts the constants as they are stored. A backend that packs them counts them again.
func checkWeights(g *ir.Graph, owner *backend.Owner) error {
	seen, bytes := map[*ir.Data]bool{}, 0
	return eachValue(g, func(v *ir.Value) error {
		data := v.Data()
		if data == nil || seen[data] {
			return nil
		}
		seen[data], bytes = true, bytes+data.Len()*data.DType.Size()
		return owner.CheckWeights(bytes)
	})
}

// eachValue checks the live values of g and of the graphs within it.
func eachValue(g *ir.Graph, check func(*ir.Value) error) error {
	for _, n := range g.Live() {
		for _, v := range n.Results {
			if err := check(v); err != nil {
				return n.Source.Wrap(err)
			}
		}
		for _, inner := range n.Subgraphs() {
			if err := eachValue(inner, check); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkNesting(g *ir.Graph, depth int, owner *backend.Owner) error {
	for _, n := range g.Nodes {
		for _, inner := range n.Subgraphs() {
			if err := owner.Limits.CheckNesting(depth + 1); err != nil {
				return n.Source.Wrap(err)
			}
			if err := checkNesting(inner, depth+1, owner); err != nil {
				return err
			}
		}
	}
	return nil
}
