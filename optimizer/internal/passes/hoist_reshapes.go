package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// HoistOverReshapes does an elementwise operation before a reshape, if it can then join the node that feeds that.
// Fusion joins only nodes of one shape.
func HoistOverReshapes(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.Reshape](g) {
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
