package passes

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// A clamp is min(max(x, lo), hi).
type clamp struct {
	x      *ir.Value
	lo, hi elem.Scalar
	source *ir.Source
}

// MergeClamps rewrites each chain of min and max with numbers as at most one max and then one min.
func MergeClamps(g *ir.Graph, target *Target) *ir.Graph {
	if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return isOp(n, elem.Min) || isOp(n, elem.Max) }) {
		return g
	}
	uses := g.Uses()
	chains := make([]*clamp, g.ValueCount) // by old ID
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, _ := old.Op.(ir.Binary)
		if op.Op != elem.Min && op.Op != elem.Max {
			return nil
		}
		bound, uniform := args[1].Uniform()
		if !uniform || math.IsNaN(bound.Float()) {
			return nil
		}
		c := clamp{x: args[0], lo: elem.Lowest(bound.DType), hi: elem.Highest(bound.DType)}
		if before := chains[old.Args[0].ID]; before != nil && len(uses[old.Args[0].ID]) == 1 {
			c = *before
		}
		// max(min(y, hi), b) is min(max(y, b), max(hi, b)).
		if c.hi = combine(op.Op, c.hi, bound); op.Op == elem.Max {
			c.lo = combine(op.Op, c.lo, bound)
		}
		c.source = c.source.Join(old.Source)
		chains[old.Results[0].ID], r.Source = &c, c.source
		s := simplifier{&r.Builder, target}
		v := s.apply(ir.Binary{Op: elem.Max}, c.x, r.Broadcast(r.Scalar(c.lo), c.x.Shape))
		return just(s.apply(ir.Binary{Op: elem.Min}, v, r.Broadcast(r.Scalar(c.hi), c.x.Shape)))
	})
}

func combine(op elem.BinaryOp, x, y elem.Scalar) elem.Scalar {
	result := x.Bytes()
	elem.Binary(op, x.DType)(result, result, y.Bytes(), nil)
	return elem.ScalarFrom(x.DType, result)
}
