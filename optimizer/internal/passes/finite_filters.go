package passes

import (
	"math"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// Zero times an infinite weight is NaN. So zeros can be added to a convolution's data, or left out of it, only if its
// filters are known to be finite.

// MarkFiniteFilters lets each transposed convolution with such filters take its faster form, which pads the data.
func MarkFiniteFilters(g *ir.Graph, _ *Target) *ir.Graph {
	if !has[ir.ConvTranspose](g) {
		return g
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, ok := old.Op.(ir.ConvTranspose)
		if !ok || op.FiniteFilters || op.TapsNeverMeet() || !isFinite(args[1]) {
			return nil
		}
		op.FiniteFilters = true
		return just(r.Apply(op, args...))
	})
}

// isFinite reports whether v is sure to hold neither NaN nor an infinity.
func isFinite(v *ir.Value) bool {
	if !v.DType.IsFloat() {
		return true
	}
	if _, ok := opOf[ir.Dequantize](v); ok { // 8 or 32 bits times a moderate scale
		return !elem.IsHalf(v.DType) && within(derivable(v.Node.Args[1]), 0, maxScale)
	}
	return within(derivable(v), 0, math.MaxFloat64)
}
