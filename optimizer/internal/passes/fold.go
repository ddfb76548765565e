package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
)

const (
	// smallConstant is the most elements that are folded at once and held. Larger results are derived when loaded.
	smallConstant = 1 << 14
	// maxLoads bounds the work behind one derived constant, which a chain that shares operands would double each step.
	maxLoads = 12
)

var evaluator = backend.EngineOf(ref.New()).(backend.Evaluator)

// fold returns the constant that a new node computes, or nil if it has none or that would cost memory.
func (s simplifier) fold(n *ir.Node) *ir.Value {
	if mayRound(n) {
		return nil
	}
	return s.foldRounded(n)
}

// foldRounded is fold for a node whose readers all take its result rounded.
func (s simplifier) foldRounded(n *ir.Node) *ir.Value {
	b := s.b
	if _, ok := n.Op.(ir.Reduce); ok && n.Args[0].Data() == nil && elements(n.Results[0]) <= smallConstant {
		// The operand may be too large to fold, while its sums are not.
		if data := derivable(n.Results[0]); data != nil {
			return b.Apply(ir.Constant{Data: data})
		}
	}
	if !foldable(n) || slices.ContainsFunc(n.Args, func(v *ir.Value) bool { return !isConstant(v) || elements(v) < 0 }) {
		return nil
	}
	if ir.IsView(n.Op) && unbroadcast(n.Args[0]) != n.Args[0] {
		return nil // it would write out what is now only a stride of 0
	}
	result := n.Results[0]
	count, stored, work := elements(result), 0, 0
	operands := make([]*ir.Data, len(n.Args))
	for i, arg := range n.Args {
		operands[i] = unbroadcast(arg).Data()
		stored, work = stored+operands[i].Len()*arg.DType.Size(), max(work, elements(arg))
	}
	data := derive(n.Op, result.Type, ir.TypesOf(n.Args), operands)
	bytes := count * result.DType.Size()
	mayHold := func() bool { return s.target.MayFold == nil || s.target.MayFold(bytes) }
	if count <= smallConstant && work <= smallConstant {
		if !mayHold() {
			return nil
		}
		a, err := data.Load()
		if err != nil {
			return nil // a fault is left for the run, which may never need this value
		}
		return b.Const(a)
	}
	switch n.Op.(type) {
	case ir.MatMul, ir.Conv, ir.Pool:
		return nil // the backend does these faster
	case ir.Slice:
		const smallestShare = 8 // loading a piece reads the whole, and there may be many pieces
		if bytes*smallestShare < stored {
			return nil
		}
	}
	if n.MayFault() || bytes > stored || work > stored {
		return nil
	}
	if data.Loads > maxLoads {
		if !mayHold() {
			return nil
		}
		return b.Const(ir.Must(data.Load()))
	}
	return b.Apply(ir.Constant{Data: shared(n.Op, n.Args, data)})
}

func foldable(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case ir.Composite:
		return false
	case ir.Pool: // padding lets its windows be far larger than its operand
		if op.Window.Taps() > smallConstant {
			return false
		}
	case ir.Elementwise, ir.Reshape, ir.Permute, ir.Slice, ir.Iota, ir.Concat, ir.Pad, ir.Gather, ir.Scatter,
		ir.Reduce, ir.Cumulative, ir.ArgSort, ir.MatMul, ir.Conv:
	default:
		return false
	}
	op, sized := n.Op.(ir.SizedOp)
	return !sized || !hasSymbols(op)
}

// derivable returns data that computes v whenever it is loaded, if a few nodes make it from constants, and none of
// them is far larger than those. Otherwise it returns nil. Only the last arithmetic may round to f16 or bf16.
func derivable(v *ir.Value) *ir.Data {
	const maxGrowth = 4 // in elements; it allows for packed nibbles and for padding
	budget, stored, largest := 2*maxLoads, 0, 0
	var visit func(v *ir.Value, isLast bool) *ir.Data
	visit = func(v *ir.Value, isLast bool) *ir.Data {
		n := v.Node
		if v.Data() != nil {
			stored = max(stored, elements(v))
			return v.Data()
		}
		_, isBroadcast := n.Op.(ir.Broadcast)
		_, isMatMul := n.Op.(ir.MatMul)
		_, isConv := n.Op.(ir.Conv)
		if budget--; budget < 0 || isMatMul || isConv || n.MayFault() || !isBroadcast && !foldable(n) || elements(v) < 0 {
			return nil
		}
		if mayRound(n) && !isLast {
			return nil
		}
		largest = max(largest, elements(v))
		operands := make([]*ir.Data, len(n.Args))
		for i, arg := range n.Args {
			if operands[i] = visit(arg, isLast && onlyMoves(n)); operands[i] == nil {
				return nil
			}
		}
		return shared(n.Op, n.Args, derive(n.Op, v.Type, ir.TypesOf(n.Args), operands))
	}
	if data := visit(v, true); largest <= max(smallConstant, maxGrowth*stored) {
		return data
	}
	return nil
}

func hasSymbols(op ir.SizedOp) (found bool) {
	op.MapSizes(func(s shape.Size) shape.Size {
		_, fixed := s.Int()
		found = found || !fixed
		return s
	})
	return found
}

// elements returns the number of elements of v, or -1 if a size is symbolic.
func elements(v *ir.Value) int {
	dims, fixed := v.Shape.Ints()
	if !fixed {
		return -1
	}
	return array.Count(dims)
}

// derive returns data that applies op to the operands, broadcast to their types, whenever it is loaded.
func derive(op ir.Op, result ir.Type, types []ir.Type, operands []*ir.Data) *ir.Data {
	return ir.Derive(result, func(args []array.Array) (array.Array, error) {
		for i, t := range types {
			dims, _ := t.Shape.Ints()
			args[i] = args[i].Broadcast(dims)
		}
		return evaluator.Evaluate(op, result, args, ir.NewSizes(nil))
	}, operands...)
}

// shared gives one identity to all that is derived in the same way from the same single constant.
func shared(op ir.Op, args []*ir.Value, derived *ir.Data) *ir.Data {
	if len(args) != 1 || args[0].Data() == nil {
		return derived
	}
	return args[0].Data().Share(op.String(), derived)
}
