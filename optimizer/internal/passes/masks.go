package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// FuseMasks lets attention compute a mask itself, if that has an element for each query and key while all that it is
// made from is far smaller: a causal mask, or a window. Memory then grows linearly with the sequence.
func FuseMasks(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.Attention](g) {
		return g
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, ok := old.Op.(ir.Attention)
		if !ok || len(args) != 4 {
			return nil
		}
		mask, views := args[3], []*ir.Value{}
		for ; onlyAddsBatchAxes(mask); mask = mask.Node.Args[0] {
			views = append(views, mask)
		}
		program, ok := opOf[ir.Fused](mask)
		const small = 1 << 18 // such a mask is better computed once for all layers
		if !ok || program.Head != nil || !isMatrices(mask) || shape.Fixed(small).AtLeast(mask.Shape.Count()) ||
			slices.ContainsFunc(mask.Node.Args, func(v *ir.Value) bool { return isMatrices(unbroadcast(v)) }) {
			return nil
		}
		operands := slices.Clone(args[:3])
		for _, operand := range mask.Node.Args {
			for _, view := range slices.Backward(views) {
				operand = r.Apply(view.Node.Op, operand)
			}
			operands = append(operands, operand)
		}
		r.Source = r.Source.Join(mask.Node.Source)
		if fused := r.Apply(ir.MaskedAttention{Attention: op, Mask: program}, operands...); target.Keeps(fused.Node) {
			return just(fused)
		}
		return nil
	})
}

func isMatrices(v *ir.Value) bool { return v.Rank() >= 2 && v.Size(-1) != one && v.Size(-2) != one }

// onlyAddsBatchAxes reports whether v is a view that repeats matrices, or splits the axes before them.
func onlyAddsBatchAxes(v *ir.Value) bool {
	_, isBroadcast := opOf[ir.Broadcast](v)
	if _, isReshape := opOf[ir.Reshape](v); !isBroadcast && !isReshape {
		return false
	}
	x := v.Node.Args[0]
	return x.Rank() >= 2 && v.Rank() >= x.Rank() && x.Shape[x.Rank()-2:].Equal(v.Shape[v.Rank()-2:])
}
