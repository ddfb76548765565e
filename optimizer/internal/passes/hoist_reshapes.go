package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Fusion joins only nodes of one shape. These passes move views out from between elementwise nodes.

// HoistOverReshapes does an elementwise operation before a reshape, if it can then join the node that feeds that.
func HoistOverReshapes(g *ir.Graph, target backend.Target) *ir.Graph {
	if !target.Fuses {
		return g
	}
	uses := g.Uses()
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		if _, ok := old.Op.(ir.Elementwise); !ok {
			return nil
		}
		for i, arg := range args {
			if _, ok := opOf[ir.Reshape](arg); !ok || uses.SoleReader(old.Args[i]) == nil {
				continue
			}
			x := arg.Node.Args[0]
			_, isElementwise := x.Node.Op.(ir.Elementwise)
			if _, isMatMul := x.Node.Op.(ir.MatMul); !isElementwise && !isMatMul {
				continue
			}
			s := simplifier{&r.Builder, target}
			moved := make([]*ir.Value, len(args))
			for j := range args {
				moved[j] = reshapeFreely(s, args[j], x.Shape)
			}
			if !slices.Contains(moved, nil) {
				return just(s.reshape(r.Apply(old.Op, moved...), arg.Shape))
			}
		}
		return nil
	})
}

// reshapeFreely returns v with another shape, or nil if that is likely to cost a copy.
func reshapeFreely(s simplifier, v *ir.Value, to shape.Shape) *ir.Value {
	switch v.Node.Op.(type) {
	case ir.Reshape, ir.MatMul, ir.Input, ir.Constant, ir.Elementwise:
		return s.reshape(v, to)
	case ir.Broadcast:
		if source := unbroadcast(v); elements(source) == 1 {
			return s.broadcast(s.reshape(source, nil), to)
		}
		if row, ok := alongAxis(v, v.Rank()-1); ok && len(to) > 0 && to[len(to)-1] == v.Size(-1) {
			return s.broadcast(s.reshape(row, shape.Shape{row.Shape.Count()}), to)
		}
	}
	return nil
}

// HoistBroadcasts moves a broadcast before the cheap chain that feeds it, where repeating that work costs less than
// a kernel of its own would.
func HoistBroadcasts(g *ir.Graph, target backend.Target) *ir.Graph {
	const maxRepeats, tiny, maxDepth = 8, 1 << 12, 4
	if !target.Fuses {
		return g
	}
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
