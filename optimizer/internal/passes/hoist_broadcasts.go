package passes

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// HoistBroadcasts moves a broadcast before the cheap chain that feeds it, where repeating that work costs less than
// a kernel of its own would.
func HoistBroadcasts(g *ir.Graph, target *Target) *ir.Graph {
	const maxRepeats, tiny, maxDepth = 8, 1 << 12, 4
	uses := g.Uses()
	var spread func(r *ir.Rewriter, old *ir.Value, to shape.Shape, depth int) *ir.Value
	spread = func(r *ir.Rewriter, old *ir.Value, to shape.Shape, depth int) *ir.Value {
		if depth == maxDepth || !isCheap(old.Node) || uses.SoleReader(old) == nil {
			return simplifier{&r.Builder, target}.broadcast(r.New(old), to)
		}
		args := make([]*ir.Value, len(old.Node.Args))
		for i, arg := range old.Node.Args {
			args[i] = spread(r, arg, to, depth+1)
		}
		r.Source = old.Node.Source
		return r.Apply(old.Node.Op, args...)
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, _ []*ir.Value) []*ir.Value {
		if _, ok := old.Op.(ir.Broadcast); !ok {
			return nil
		}
		x, result := old.Args[0], old.Results[0]
		reader := uses.SoleReader(result)
		if reader == nil || !isCheap(x.Node) {
			return nil
		}
		if _, ok := reader.Op.(ir.Elementwise); !ok {
			return nil
		}
		repeats, fixed := result.Shape.Count().Div(x.Shape.Count()).Int()
		if count := elements(result); fixed && repeats <= maxRepeats || count >= 0 && count <= tiny {
			return just(spread(r, x, result.Shape, 0))
		}
		return nil
	})
}

func isCheap(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case ir.Cast, ir.BitCast, ir.Select:
		return true
	case ir.Unary:
		return op.Op == elem.Abs || op.Op == elem.Neg || op.Op == elem.Not
	case ir.Binary:
		return op.Op != elem.Div && op.Op != elem.Rem && op.Op != elem.Mod && op.Op != elem.Pow
	}
	return false
}
