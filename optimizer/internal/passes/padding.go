package passes

import (
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// SpellOutPadding gives a convolution that slides its padding as data, unless its filters are finite: the kernels skip
// the taps that lie outside the image.
func SpellOutPadding(g *ir.Graph, target *Target) *ir.Graph {
	if !target.SkipsPadding || !has[ir.Conv](g) {
		return g
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, ok := old.Op.(ir.Conv)
		if !ok || !op.Slides(args[1].Type) {
			return nil
		}
		w, none := op.Window, make(shape.Shape, len(op.Window.Kernel))
		if w.Before.Equal(none) && w.After.Equal(none) || isFinite(args[1]) {
			return nil
		}
		x := r.Pad(args[0], append(shape.Shape{zero, zero}, w.Before...), append(shape.Shape{zero, zero}, w.After...), r.Like(args[0], 0))
		op.Window.Before, op.Window.After = none, none
		return just(r.Apply(op, x, args[1]))
	})
}
