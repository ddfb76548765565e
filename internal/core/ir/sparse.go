package ir

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// SparseMatMul multiplies a batch of sparse matrices, which share one pattern in CSR form, by dense ones. Its operands
// are i32 pointers [n+1], i32 columns [nnz], nonzeros [batch, nnz] and x [batch, m, k], and it gives [batch, n, k].
//
// Whoever adds the node makes sure that the pointers rise from 0 to nnz and that the columns are in [0, m).
// If they are not, a kernel stays within its memory, but need not agree with the body.
type SparseMatMul struct{}

func (SparseMatMul) String() string { return "sparse_matmul" }

// Infer implements [Op].
func (SparseMatMul) Infer(c *Checks, args []Type) []Type {
	arity(args, 4)
	for i, rank := range []int{1, 1, 2, 3} {
		if args[i].Rank() != rank {
			Failf("%v must have rank %d", args[i], rank)
		}
	}
	pointers, columns, nonzeros, x := args[0], args[1], args[2], args[3]
	sameDType(Type{DType: dtype.I32}, pointers, columns)
	sameDType(nonzeros, x)
	definedOn(isNumber(x.DType), x.DType)
	sameShape(nonzeros, Type{Shape: shape.Shape{x.Shape[0], columns.Shape[0]}})
	c.Require("the number of pointers", pointers.Shape[0], IsAtLeast, one)
	return []Type{x.WithSize(1, pointers.Shape[0].Sub(one))}
}

// Body implements [Composite].
func (SparseMatMul) Body(b *Builder, args []*Value) []*Value {
	pointers, columns := args[0], args[1]
	return inComputedType(b, args[2:], func(args []*Value) *Value {
		nonzeros, x := args[0], args[1]
		terms := b.Mul(b.Gather(x, columns, 1), b.Unsqueeze(nonzeros, 2))
		return b.SumInto(pointers.Shape[0].Sub(one), b.Owners(pointers, columns.Shape[0]), terms, 1)
	})
}

// SumInto returns zeros with the given size on an axis, to which the terms are added at a vector of positions.
func (b *Builder) SumInto(size shape.Size, positions, terms *Value, axis int) *Value {
	zeros := b.Broadcast(b.Like(terms, 0), terms.WithSize(axis, size).Shape)
	return b.Scatter(zeros, positions, terms, axis, elem.Add)
}

// Tally returns how often each of 0, 1, ... size-1 is in a vector, in the type of that vector.
func (b *Builder) Tally(size shape.Size, positions *Value) *Value {
	return b.SumInto(size, positions, b.Broadcast(b.Like(positions, 1), positions.Shape), 0)
}

// Owners returns, for each j below count, the i with pointers[i] <= j < pointers[i+1].
func (b *Builder) Owners(pointers *Value, count shape.Size) *Value {
	ends := b.Tally(count.Add(one), b.Narrow(pointers, 0, one, pointers.Shape[0].Sub(one)))
	return b.Apply(Cumulative{Op: elem.Add}, b.Narrow(ends, 0, zero, count))
}
