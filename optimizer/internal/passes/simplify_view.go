package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// view removes a view that changes nothing, and merges two of a kind.
func (s simplifier) view(n *ir.Node) *ir.Value {
	x, result := n.Args[0], n.Results[0]
	if _, isBroadcast := n.Op.(ir.Broadcast); !isBroadcast && elements(unbroadcast(x)) == 1 && unbroadcast(x) != x {
		return s.broadcast(s.reshape(unbroadcast(x), nil), result.Shape)
	}
	switch op := n.Op.(type) {
	case ir.Reshape:
		if x.Shape.Equal(op.Shape) {
			return x
		}
		if _, ok := opOf[ir.Reshape](x); ok {
			return s.reshape(x.Node.Args[0], op.Shape)
		}
		return s.permuteInsideReshapes(op, x)
	case ir.Permute:
		if slices.IsSorted(op.Order) {
			return x
		}
		if inner, ok := opOf[ir.Permute](x); ok {
			return s.apply(ir.Permute{Order: array.Pick(inner.Order, op.Order)}, x.Node.Args[0])
		}
	case ir.Slice:
		if op.Start == zero && op.Step == 1 && op.Count == x.Shape[op.Axis] {
			return x
		}
	case ir.Broadcast:
		if x.Shape.Equal(op.Shape) {
			return x
		}
		if unbroadcast(x) != x {
			return s.broadcast(unbroadcast(x), op.Shape)
		}
	}
	return nil
}

// permuteInsideReshapes finds batch axes that are merged only to transpose the matrices and are then split again.
// Merging them could cost a copy.
func (s simplifier) permuteInsideReshapes(op ir.Reshape, x *ir.Value) *ir.Value {
	permute, ok := opOf[ir.Permute](x)
	if !ok || x.Rank() < 2 || !slices.Equal(permute.Order, append(array.Axes(x.Rank()-2), x.Rank()-1, x.Rank()-2)) {
		return nil
	}
	merged := x.Node.Args[0]
	if _, ok := opOf[ir.Reshape](merged); !ok {
		return nil
	}
	rank := len(op.Shape)
	if rank <= x.Rank() || !op.Shape[rank-2:].Equal(x.Shape[x.Rank()-2:]) {
		return nil
	}
	split := s.reshape(merged, slices.Concat(op.Shape[:rank-2], merged.Shape[merged.Rank()-2:]))
	return s.again(s.b.Transpose(split), split)
}
