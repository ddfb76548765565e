package optimizer

import (
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
)

// scaleWeights moves a constant scale on the channels of a convolution, or on the columns of a matmul, into the
// weights. After affine chains are merged, this is what folds a batch norm.
func scaleWeights(g *ir.Graph, target backend.Target) *ir.Graph {
	uses, exact := g.Uses(), needsExactness(g)
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		if !isOp(old, elem.Mul) || len(uses[old.Args[0].ID]) != 1 || exact[old.Results[0].ID] {
			return nil
		}
		product := args[0]
		var resultAxis, weightAxis int
		switch product.Node.Op.(type) {
		case ir.Conv:
			resultAxis, weightAxis = 1, 0
		case ir.MatMul:
			resultAxis, weightAxis = product.Rank()-1, product.Node.Args[1].Rank()-1
		default:
			return nil
		}
		x, weights := product.Node.Args[0], product.Node.Args[1]
		scale, ok := alongAxis(args[1], resultAxis)
		if !ok || scale.Data() == nil || weights.Data() == nil || weights.DType != product.DType ||
			elem.IsHalf(weights.DType) || !bounded(scale, maxScale) {
			return nil
		}
		sizes := ir.WithRank(nil, weights.Rank())
		sizes[weightAxis] = scale.Shape.Count()
		r.Source = product.Node.Source.Join(old.Source)
		s := simplifier{&r.Builder, target}
		scaled := s.apply(old.Op, weights, s.broadcast(s.reshape(scale, sizes), weights.Shape))
		return just(r.Apply(product.Node.Op, x, scaled))
	})
}

// deriveWeights makes a constant of weights that are computed from constants, as dequantized ones are, even though
// it is larger than they: a backend would otherwise compute and pack them in every run.
func deriveWeights(g *ir.Graph, _ backend.Target) *ir.Graph {
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		switch old.Op.(type) {
		case ir.MatMul, ir.Conv:
		default:
			return nil
		}
		weights := args[1]
		if _, isCast := opOf[ir.Cast](weights); weights.Data() != nil || isCast && weights.Node.Args[0].Data() != nil {
			return nil // widening may keep these narrow
		}
		data := derivable(weights)
		if data == nil || unbroadcast(weights) != weights {
			return nil
		}
		return just(r.Apply(old.Op, args[0], r.Apply(ir.Constant{Data: data})))
	})
}
