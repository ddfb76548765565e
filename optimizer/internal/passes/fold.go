package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
)

const (
	// smallConstant is the most elements that are folded at once and held. Larger results are derived when loaded.
	smallConstant = 1 << 14
	// maxLoads bounds the work behind one derived constant, which a chain that shares operands would double each step.
	maxLoads = 12
)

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
	if slices.ContainsFunc(n.Args, func(v *ir.Value) bool { return !isConstant(v) || elements(v) < 0 }) || !foldable(n) {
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
	data := eval.Later(n, operands)
	bytes := count * result.DType.Size()
	if count <= smallConstant && work <= smallConstant {
		if !s.target.reserve(bytes) {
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
		if !s.target.reserve(bytes) {
			return nil
		}
		return b.Const(ir.Must(data.Load()))
	}
	return b.Apply(ir.Constant{Data: shared(n, data)})
}

func foldable(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case ir.Broadcast, ir.Dim:
		return false
	case ir.Pool: // padding lets its windows be far larger than its operand
		return op.Window.Taps() <= smallConstant && eval.IsFixed(n)
	}
	return eval.IsFixed(n)
}

// derivable returns data that computes v whenever it is loaded, if a few nodes make it from constants, and none of
// them is far larger than those. Otherwise it returns nil. Only the last arithmetic may round to f16 or bf16.
func derivable(v *ir.Value) *ir.Data {
	const maxGrowth = 4 // in elements; it allows for packed nibbles and for padding
	const maxSteps = 2 * maxLoads
	type recipe struct {
		data   *ir.Data
		steps  int // a shared operand counts for each reader, since each loads it
		rounds bool
	}
	entered, stored, largest := 0, 0, 0
	folder := eval.Folder[recipe]{
		Enter: func(v *ir.Value) (*recipe, bool) {
			if v.Data() != nil {
				stored = max(stored, elements(v))
				return &recipe{data: v.Data()}, false
			}
			switch v.Node.Op.(type) {
			case ir.MatMul, ir.Conv:
				return nil, false
			}
			entered, largest = entered+1, max(largest, elements(v))
			return nil, entered <= maxSteps && !v.Node.MayFault() && elements(v) >= 0 && (unbroadcast(v) != v || foldable(v.Node))
		},
		Compute: func(v *ir.Value, args []*recipe) *recipe {
			r, operands := recipe{steps: 1}, make([]*ir.Data, len(args))
			for i, arg := range args {
				operands[i], r.steps, r.rounds = arg.data, r.steps+arg.steps, r.rounds || arg.rounds
			}
			if r.steps > maxSteps || r.rounds && !onlyMoves(v.Node) {
				return nil
			}
			return &recipe{shared(v.Node, eval.Later(v.Node, operands)), r.steps, r.rounds || mayRound(v.Node)}
		},
	}
	if r := folder.Fold(v); r != nil && largest <= max(smallConstant, maxGrowth*stored) {
		return r.data
	}
	return nil
}

// elements returns the number of elements of v, or -1 if a size is symbolic.
func elements(v *ir.Value) int {
	dims, fixed := v.Shape.Ints()
	if !fixed {
		return -1
	}
	return array.Count(dims)
}

// shared gives one identity to all that is derived in the same way from the same single constant.
func shared(n *ir.Node, derived *ir.Data) *ir.Data {
	if len(n.Args) != 1 || n.Args[0].Data() == nil {
		return derived
	}
	return n.Args[0].Data().Share(n.Op.String(), derived)
}
