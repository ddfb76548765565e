package ir

import (
	"fmt"
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Trees sends each row of x down every one of some decision trees, and combines the weights of the leaves that it
// reaches, in the order of the trees. It gives [rows, Targets]. The operands are:
//
//	x        [rows, columns]     f32 or f64
//	roots    [trees]             i32: positions in nodes
//	nodes    [nodes, TreeWords]  integers as wide as x
//	weights  [leaves, width]     of the type of x: a leaf's weights for consecutive targets
//	starts   [leaves]            i32: the first of those targets
//
// There is one kind of node. A row goes on to the node at TreeNext, or to the one after that if its element in
// TreeColumn is at least TreeThreshold. A leaf has a threshold of NaN and is its own next node, so a row stays there.
//
// Whoever adds the node makes sure that every position is in range, and that Depth steps reach a leaf.
type Trees struct {
	Depth, Targets int
	Combine        elem.BinaryOp // Add, Min or Max
}

// The words of a node of [Trees].
const (
	TreeThreshold = iota // the bits of a float
	TreeColumn
	TreeNext
	TreeLeaf // a leaf's position in weights and starts; for a branch, minus the most steps to a leaf
	TreeWords
)

// TreeWordType returns the type of the nodes of [Trees] for an x of the given type.
func TreeWordType(x dtype.Type) dtype.Type {
	if x == dtype.F64 {
		return dtype.I64
	}
	return dtype.I32
}

func (op Trees) String() string {
	return fmt.Sprintf("trees depth=%d targets=%d combine=%v", op.Depth, op.Targets, op.Combine)
}

// Identity returns the result for a target that gets no weight.
func (op Trees) Identity() float64 {
	switch op.Combine {
	case elem.Min:
		return math.Inf(1)
	case elem.Max:
		return math.Inf(-1)
	}
	return 0
}

// Infer implements [Op].
func (op Trees) Infer(_ *Checks, args []Type) []Type {
	arity(args, 5)
	for i, rank := range []int{2, 1, 2, 2, 1} {
		if args[i].Rank() != rank {
			Failf("%v must have rank %d", args[i], rank)
		}
	}
	x, roots, nodes, weights, starts := args[0], args[1], args[2], args[3], args[4]
	definedOn(x.DType == dtype.F32 || x.DType == dtype.F64, x.DType)
	sameDType(x, weights)
	sameDType(Type{DType: dtype.I32}, roots, starts)
	sameDType(Type{DType: TreeWordType(x.DType)}, nodes)
	sameShape(nodes, nodes.WithSize(1, shape.Fixed(TreeWords)))
	sameShape(starts, Type{Shape: weights.Shape[:1]})
	return []Type{x.WithSize(1, shape.Fixed(op.Targets))}
}

// Body implements [Composite].
func (op Trees) Body(b *Builder, args []*Value) []*Value {
	x, roots, nodes, weights, starts := args[0], args[1], args[2], args[3], args[4]
	word := func(i int) *Value { return b.Squeeze(b.Narrow(nodes, 1, shape.Fixed(i), one), 1) }
	thresholds, columns, next := b.Apply(BitCast{x.DType}, word(TreeThreshold)), word(TreeColumn), word(TreeNext)
	rows, elements := x.Shape[0], b.Flatten(x, 0, 2)
	rowStarts := b.Unsqueeze(b.Mul(b.Iota(rows), b.Dim(x.Shape[1])), 1)
	at := b.Broadcast(roots, shape.Shape{rows, roots.Shape[0]})
	for range op.Depth {
		seen := b.Gather(elements, b.Add(rowStarts, b.Cast(b.Gather(columns, at, 0), dtype.I64)), 0)
		passes := b.Binary(elem.GreaterEqual, seen, b.Gather(thresholds, at, 0))
		at = b.Add(b.Gather(next, at, 0), b.Cast(passes, next.DType))
	}
	leaves, result := b.Gather(word(TreeLeaf), at, 0), shape.Of(rows, op.Targets)
	first := b.Add(b.Unsqueeze(b.Mul(b.Iota(rows), b.Dim(result[1])), 1), b.Cast(b.Gather(starts, leaves, 0), dtype.I64))
	places := b.Add(b.Unsqueeze(first, 2), b.Iota(weights.Shape[1]))
	empty := b.Broadcast(b.Like(x, op.Identity()), shape.Shape{result.Count()})
	return []*Value{b.Reshape(b.Scatter(empty, places, b.Gather(weights, leaves, 0), 0, op.Combine), result)}
}
