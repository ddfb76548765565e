package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
)

// MergeIntegerChains rewrites each chain of integer additions and multiplications by small constants as at most one
// of each. Floats keep their steps: x/7 - 3/7 is not 0 where (x - 3) / 7 is, and what follows may depend on that.
func MergeIntegerChains(g *ir.Graph, target *Target) *ir.Graph {
	if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { _, is := n.Op.(ir.Binary); return is && n.Results[0].DType.IsInt() }) {
		return g
	}
	uses := g.Uses()
	chains := make([]*affine, g.ValueCount) // by old ID
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, c, ok := affineStep(old, args)
		if !ok || !c.DType.IsInt() {
			return nil
		}
		result, s := old.Results[0], simplifier{&r.Builder, target}
		if before := chains[old.Args[0].ID]; before != nil && len(uses[old.Args[0].ID]) == 1 {
			if chain := before.then(s, op, c); chain != nil {
				chains[result.ID] = chain
				return just(chain.build(s))
			}
		}
		chains[result.ID] = affine{x: args[0]}.then(s, op, c)
		return nil
	})
}
