package passes

import "github.com/kn/kn/internal/core/ir"

// SelectTop finds a sort of which only the start is read, if the target can select that without sorting the rest.
func SelectTop(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.ArgSort](g) {
		return g
	}
	uses := g.Uses()
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		slice, ok := old.Op.(ir.Slice)
		if !ok || slice.Start != zero || slice.Step != 1 || uses.SoleReader(old.Args[0]) != old {
			return nil
		}
		if sort, ok := opOf[ir.ArgSort](args[0]); ok && sort.Axis == slice.Axis {
			r.Source = args[0].Node.Source
			if top := r.Apply(ir.TopK{ArgSort: sort, Count: slice.Count}, args[0].Node.Args[0]); target.Keeps(top.Node) {
				return just(top)
			}
		}
		return nil
	})
}
