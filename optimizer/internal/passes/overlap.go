package passes

import (
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// OverlapFewChannels computes a transposed convolution with few output channels by its definition, if the target has
// a kernel for the sums. Unequal phases would be a convolution each, whose channels leave a tile mostly empty.
// This way the taps fill it.
func OverlapFewChannels(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.ConvTranspose](g) {
		return g
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, ok := old.Op.(ir.ConvTranspose)
		if !ok || op.TapsNeverMeet() || op.HasEqualPhases() || !hasFewChannels(op, args[1]) {
			return nil
		}
		if y := op.ByDefinition(&r.Builder, args[0], args[1]); target.Keeps(y.Node) {
			return just(y)
		}
		return nil
	})
}

func hasFewChannels(op ir.ConvTranspose, filters *ir.Value) bool {
	const few, mostGrowth = 7, 8
	dims, _ := filters.Shape.Ints()
	in, out := dims[0]/op.Groups, dims[1]
	isDepthwise := op.Groups > 1 && in == 1 && out == 1
	// For each pixel, the products must not take far more memory than the data and the result.
	return 0 < out && out <= few && !isDepthwise && op.Window.Taps()*out <= mostGrowth*(in+array.Count(op.Window.Strides)*out)
}
