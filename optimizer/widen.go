package optimizer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
)

// widen gives a target that asks for it operands of the type that it computes in. See backend.Target.Widens.
func widen(g *ir.Graph, target backend.Target) *ir.Graph {
	if !target.Widens {
		return g
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		switch op := old.Op.(type) {
		case ir.MatMul:
			op.Result = elem.Computed(op.Result)
			return widened(r, old, op, widenOperand(r, args[0], op.Result), widenWeights(r, args[1], op.Result))
		case ir.Conv:
			op.Result = elem.Computed(op.Result)
			return widened(r, old, op, widenOperand(r, args[0], op.Result), widenWeights(r, args[1], op.Result))
		case ir.Pool, ir.Reduce, ir.Cumulative, ir.ArgSort, ir.Softmax, ir.Normalize, ir.Attention:
			for i, arg := range args {
				args[i] = widenOperand(r, arg, elem.Computed(arg.DType))
			}
			return widened(r, old, op, args...)
		}
		return nil
	})
}

func widened(r *ir.Rewriter, old *ir.Node, op ir.Op, args ...*ir.Value) []*ir.Value {
	return just(r.Cast(r.Apply(op, args...), old.Results[0].DType))
}

// widenOperand casts before any broadcast, so that a mask is not written out for every head.
func widenOperand(r *ir.Rewriter, v *ir.Value, to dtype.Type) *ir.Value {
	if v.DType == to {
		return v
	}
	return loosely(&r.Builder, r.Cast(unbroadcast(v), to), v.Shape)
}

// widenWeights makes the wide form a constant, which folding would not: the backend keeps only what it packs.
func widenWeights(r *ir.Rewriter, v *ir.Value, to dtype.Type) *ir.Value {
	if v.Data() == nil || v.DType == to {
		return widenOperand(r, v, to)
	}
	op := ir.Cast{To: to}
	data := derive(op, ir.Type{DType: to, Shape: v.Shape}, []ir.Type{v.Type}, []*ir.Data{v.Data()})
	return r.Apply(ir.Constant{Data: shared(op, just(v), data)})
}
