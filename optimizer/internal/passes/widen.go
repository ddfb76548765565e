package passes

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Widen gives a target that asks for it operands of the type that it computes in. See backend.Target.Widens.
func Widen(g *ir.Graph, target *Target) *ir.Graph {
	if !target.Widens {
		return g
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		wide := (&widener{r, target}).node(old, args)
		if wide == nil || wide.DType == old.Results[0].DType {
			return just(wide)
		}
		return just(r.StrictCast(wide, old.Results[0].DType))
	})
}

type widener struct {
	*ir.Rewriter
	target *Target
}

// node returns the result of a node in its computed type, or nil to leave the node as it is.
func (w *widener) node(old *ir.Node, args []*ir.Value) *ir.Value {
	switch op := old.Op.(type) {
	case ir.MatMul:
		op.Result = elem.Computed(op.Result)
		return w.Apply(op, w.factors(old, args, op.Result, args[0].Rank()-1, args[1].Rank()-2)...)
	case ir.Conv:
		op.Result = elem.Computed(op.Result)
		return w.Apply(op, w.factors(old, args, op.Result, 1, 1)...)
	case ir.Pool, ir.Reduce, ir.Cumulative, ir.ArgSort, ir.Softmax, ir.Normalize, ir.Attention, ir.OverlapAdd:
		for i, arg := range args {
			args[i] = castBeforeBroadcast(&w.Builder, arg, elem.Computed(arg.DType))
		}
		return w.Apply(op, args...)
	}
	return nil
}

// castBeforeBroadcast converts v before it is repeated, so that a mask is not written out for every head.
func castBeforeBroadcast(b *ir.Builder, v *ir.Value, to dtype.Type) *ir.Value {
	if v.DType == to {
		return v
	}
	return loosely(b, b.Cast(unbroadcast(v), to), v.Shape)
}

// factors returns the operands of a matmul or a convolution, which are summed along the given axes.
func (w *widener) factors(old *ir.Node, args []*ir.Value, result dtype.Type, xAxis, weightAxis int) []*ir.Value {
	x, weights, to := args[0], args[1], result
	narrow := w.target.TakesNarrow != nil && w.target.TakesNarrow(old)
	if narrow && result == dtype.I32 && elem.Lossless(dtype.I16, x.DType) && elem.Lossless(dtype.I16, weights.DType) {
		odd := weights.Shape[weightAxis].Mod(shape.Fixed(2))
		if conv, _ := old.Op.(ir.Conv); odd == zero || conv.Groups < 2 {
			x, weights, to = w.padEnd(x, xAxis, odd), w.padEnd(weights, weightAxis, odd), dtype.I16
		}
	}
	if _, isCast := opOf[ir.Cast](weights); isCast && elem.Lossless(weights.DType, weights.Node.Args[0].DType) {
		if stored := weights.Node.Args[0]; stored.Data() != nil {
			weights = stored
		}
	}
	staysNarrow := to == dtype.F32 && elem.IsHalf(weights.DType) || to == dtype.I16 && weights.DType.IsInt()
	switch {
	case weights.Data() == nil:
		weights = castBeforeBroadcast(&w.Builder, weights, to)
	case weights.DType != to && (!narrow || !staysNarrow):
		// Folding would not make the wide form a constant, but the backend keeps only what it packs.
		weights = w.Apply(ir.Constant{Data: derivable(w.Cast(weights, to))})
	}
	return []*ir.Value{castBeforeBroadcast(&w.Builder, x, to), weights}
}

func (w *widener) padEnd(v *ir.Value, axis int, amount shape.Size) *ir.Value {
	before, after := make(shape.Shape, v.Rank()), make(shape.Shape, v.Rank())
	after[axis] = amount
	return w.Pad(v, before, after, w.Like(v, 0))
}
