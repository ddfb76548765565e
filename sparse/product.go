package sparse

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// MatMul multiplies m, of shape [r, c], by a dense x. A vector [c] gives [r], a matrix [c, k] gives [r, k], and a
// batch [c, k, b] gives [r, k, b]. If m is a batch, x must be one too.
//
// It works in CSR format. To multiply one matrix several times, convert it first with [Matrix.As].
func (m Matrix) MatMul(x graph.Value) graph.Value {
	return m.export(build(m.draft, "MatMul", func(b builder) *ir.Value {
		x := b.resolve(x)
		if x.Rank() < 1 || x.Rank() > 3 || m.values.Rank() == 2 && x.Rank() != 3 {
			ir.Failf("nonzeros %v cannot multiply %v", m.values.Type, x.Type)
		}
		sameDType(m.values, x)
		x = b.sized("the number of rows of the dense operand", x, 0, m.sizes[1])
		m = b.convert(m, CSR)
		product := func(values, x *ir.Value) *ir.Value {
			return b.Cast(b.Apply(ir.SparseMatMul{}, m.indices[0], m.indices[1], b.widen(values), b.widen(x)), x.DType)
		}
		if m.values.Rank() == 1 {
			y := product(b.Unsqueeze(m.values, 0), b.Unsqueeze(b.Flatten(x, 1, x.Rank()), 0))
			return b.Reshape(y, slices.Concat(m.sizes[:1], x.Shape[1:]))
		}
		x = b.sized("the batch size of the dense operand", x, 2, m.values.Shape[1])
		return b.Permute(product(b.Transpose(m.values), b.Permute(x, 2, 0, 1)), 1, 2, 0)
	}))
}

// SampledMatMul returns m with each nonzero multiplied by the element of x·y at its position, and computes no other
// element of that product (SDDMM). For m of shape [r, c], x and y are the vectors [r] and [c] of an outer product,
// matrices [r, k] and [k, c], or batches [r, k, b] and [k, c, b], which make the result a batch.
func (m Matrix) SampledMatMul(x, y graph.Value) Matrix {
	return build(m.draft, "SampledMatMul", func(b builder) Matrix {
		x, y := b.resolve(x), b.resolve(y)
		if x.Rank() != y.Rank() || x.Rank() < 1 || x.Rank() > 3 {
			ir.Failf("%v and %v must both be vectors, matrices or batches of matrices", x.Type, y.Type)
		}
		sameDType(m.values, x, y)
		if x.Rank() == 1 {
			x, y = b.Unsqueeze(x, 1), b.Unsqueeze(y, 0)
		}
		x = b.sized("the number of rows of the left operand", x, 0, m.sizes[0])
		y = b.sized("the number of columns of the right operand", y, 1, m.sizes[1])
		y = b.sized("the number of rows of the right operand", y, 0, x.Shape[1])
		if x.Rank() == 3 {
			y = b.sized("the batch size of the right operand", y, 2, x.Shape[2])
		}
		at := b.coordinates(m.pattern)
		y = b.Permute(y, []int{1, 0, 2}[:y.Rank()]...)
		dots := b.Reduce(elem.ReduceSum, b.Mul(b.widen(b.Gather(x, at[0], 0)), b.widen(b.Gather(y, at[1], 0))), 1)
		return b.matrix(m.pattern, b.Cast(b.times(b.widen(m.values), dots), x.DType))
	})
}

// MatMulSparse returns the sparse product of m and other. Either or both may be a batch.
//
// Two diagonals give a diagonal, and a square diagonal keeps the other operand's pattern. Any other result is in CSR
// format, with sorted columns, and has an entry wherever two entries meet, even if their products cancel.
// Unless one operand is a diagonal, duplicate entries in either are an error.
func (m Matrix) MatMulSparse(other Matrix) Matrix {
	return build(m.draft, "MatMulSparse", func(b builder) Matrix {
		sameDType(m.values, b.resolve(other.Values()))
		b.Require("the number of rows of the right matrix", other.sizes[0], ir.IsEqual, m.sizes[1])
		isSquareDiagonal := func(m Matrix) bool { return m.format == Diagonal && m.sizes[0] == m.sizes[1] }
		switch {
		case m.format == Diagonal && other.format == Diagonal:
			return b.multiplyDiagonals(m, other)
		case isSquareDiagonal(m):
			return b.scale(other, 0, m.values)
		case isSquareDiagonal(other):
			return b.scale(m, 1, other.values)
		}
		return b.multiply(m, b.convert(other, CSR), m.format != Diagonal && other.format != Diagonal)
	})
}

func (b builder) multiplyDiagonals(left, right Matrix) Matrix {
	p := pattern{format: Diagonal, sizes: [2]shape.Size{left.sizes[0], right.sizes[1]}}
	p.count = p.sizes[0].Min(p.sizes[1])
	shared := left.count.Min(right.count)
	values := b.times(b.Narrow(left.values, 0, zero, shared), b.Narrow(right.values, 0, zero, shared))
	before, after := make(shape.Shape, values.Rank()), make(shape.Shape, values.Rank())
	after[0] = p.count.Sub(shared)
	return b.matrix(p, b.Pad(values, before, after, b.Like(values, 0)))
}

// scale multiplies each row, or for axis 1 each column, by a factor.
func (b builder) scale(m Matrix, axis int, factors *ir.Value) Matrix {
	return b.matrix(m.pattern, b.times(m.values, b.Gather(factors, b.coordinates(m.pattern)[axis], 0)))
}

// multiply lists every pair of entries that meet, sorts the pairs by their position in the result, and adds up each
// run. right is in CSR format.
func (b builder) multiply(left, right Matrix, refuseDuplicates bool) Matrix {
	at, pointers := b.coordinates(left.pattern), b.Cast(right.indices[0], dtype.I64)
	var none shape.Size
	if refuseDuplicates {
		none = b.requireDistinct("left", left.sizes, at).Add(b.requireDistinct("right", right.sizes, b.coordinates(right.pattern)))
	}
	pick := func(v, indices *ir.Value) *ir.Value { return b.settle(b.Gather(v, indices, 0)) }

	starts, ends := pick(pointers, at[1]), pick(b.Narrow(pointers, 0, one, right.sizes[0]), at[1])
	firstPairs := b.pointersTo(b.Sub(ends, starts))
	pairs := b.Bind(b.settle(b.Narrow(firstPairs, 0, left.count, one)))
	b.requireIndexable("the number of products", pairs)
	fromLeft := b.settle(b.Owners(b.after(none, firstPairs), pairs))
	fromRight := b.settle(b.Add(b.Sub(b.Iota(pairs), pick(firstPairs, fromLeft)), pick(starts, fromLeft)))

	p := pattern{format: CSR, sizes: [2]shape.Size{left.sizes[0], right.sizes[1]}}
	at = [2]*ir.Value{pick(at[0], fromLeft), pick(right.indices[1], fromRight)}
	offsets := b.settle(b.offsets(p.sizes, at))
	order := b.settle(b.Apply(ir.ArgSort{}, offsets))
	sorted := pick(offsets, order)
	isNew := b.settle(b.Binary(elem.NotEqual, sorted, b.previous(sorted, -1)))
	p.count = b.countTrue(isNew)
	entriesSoFar := b.Apply(ir.Cumulative{Op: elem.Add}, b.Cast(isNew, dtype.I32))
	entries := b.settle(b.Sub(entriesSoFar, b.Like(entriesSoFar, 1)))

	for axis, v := range at {
		p.indices[axis] = b.settle(b.Scatter(b.Broadcast(b.Like(v, 0), shape.Shape{p.count}), entries, pick(v, order), 0, 0))
	}
	p.indices[0] = b.pointersTo(b.Tally(p.sizes[0], p.indices[0]))
	terms := b.times(
		b.Gather(b.widen(left.values), pick(fromLeft, order), 0), b.Gather(b.widen(right.values), pick(fromRight, order), 0))
	return b.matrix(p, b.Cast(b.sum(p.count, entries, terms), left.values.DType))
}

// times multiplies two lists of nonzeros, of which either may be a batch.
func (b builder) times(x, y *ir.Value) *ir.Value {
	switch {
	case x.Rank() < y.Rank():
		x = b.Unsqueeze(x, 1)
	case y.Rank() < x.Rank():
		y = b.Unsqueeze(y, 1)
	case x.Rank() == 2:
		y = b.sized("the batch size", y, 1, x.Shape[1])
	}
	return b.Mul(x, y)
}

// sized requires that an axis of v has the given size, and returns v with that size in its type.
func (b builder) sized(what string, v *ir.Value, axis int, size shape.Size) *ir.Value {
	b.Require(what, v.Shape[axis], ir.IsEqual, size)
	to := slices.Clone(v.Shape)
	to[axis] = size
	return b.Conform(v, to)
}

func sameDType(values *ir.Value, others ...*ir.Value) {
	for _, v := range others {
		if v.DType != values.DType {
			ir.Failf("the nonzeros are %v, but an operand is %v; cast one of them", values.DType, v.DType)
		}
	}
}
