package passes

import "github.com/kn/kn/internal/core/ir"

// DeriveWeights makes a constant of weights that are computed from constants, as dequantized ones are, even though
// it is larger than they: a backend would otherwise compute and pack them in every run.
func DeriveWeights(g *ir.Graph, _ *Target) *ir.Graph {
	if !has[ir.MatMul](g) && !has[ir.Conv](g) {
		return g
	}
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
