package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

func matMul(n *node) *ir.Value { return n.product(n.in(0), n.in(1)) }

// gemmOperand returns a matrix, transposed if the given flag is set.
func (n *node) gemmOperand(input int, flag string) *ir.Value {
	if n.flag(flag) {
		return n.Transpose(n.ranked(input, 2))
	}
	return n.ranked(input, 2)
}

func gemm(n *node) *ir.Value {
	a, b := n.gemmOperand(0, "transA"), n.gemmOperand(1, "transB")
	n.irrelevant("broadcast")
	scale := func(x *ir.Value, factor float64) *ir.Value {
		if x.DType.IsInt() && factor != float64(int32(factor)) {
			return n.Cast(n.times(n.Cast(x, dtype.F64), factor), x.DType)
		}
		return n.times(x, factor)
	}
	y, beta := scale(n.product(a, b), n.attrFloat("alpha", 1)), n.attrFloat("beta", 1)
	if c := n.optional(2); c != nil && beta != 0 { // as in BLAS, a beta of 0 also hides a NaN
		y = n.Add(y, n.Broadcast(scale(c, beta), y.Shape))
	}
	return y
}

// det is Gaussian elimination with row pivoting, spelt out, in f64. Each step leaves a matrix one smaller.
func det(n *node) *ir.Value {
	const largest = 1024
	x := n.Cast(n.atLeastRanked(0, 2), dtype.F64)
	size := n.intOf(n.Dim(n.Unify("the number of columns", x.Size(-2), x.Size(-1))), "the size of the matrix")
	if size > largest {
		unsupportedf("a determinant of more than %d rows", largest)
	}
	batch := x.Shape[:x.Rank()-2]
	x = n.Reshape(x, shape.Of(batch.Count(), size, size))
	product := n.Broadcast(n.Like(x, 1), shape.Of(batch.Count(), 1, 1))
	for ; size > 0; size-- {
		headAndRest, row := shape.Of(1, size-1), n.positions(shape.Fixed(size), 0, 2)
		best := n.ReduceKeeping(elem.ArgMax, n.Unary(elem.Abs, n.Narrow(x, 2, zero, one)), 1)
		swapped := n.Select(n.is(row, elem.Equal, 0), best, n.Select(n.Binary(elem.Equal, row, best), n.Dim(zero), row))
		rows := n.splitInto(n.GatherAlong(x, n.Broadcast(swapped, x.Shape), 1), 1, headAndRest)
		top, below := n.splitInto(rows[0], 2, headAndRest), n.splitInto(rows[1], 2, headAndRest)
		pivot := top[0]
		product = n.Mul(product, n.Select(n.is(best, elem.Equal, 0), pivot, n.Unary(elem.Neg, pivot)))
		factors := n.Div(below[0], n.Select(n.is(pivot, elem.Equal, 0), n.Like(x, 1), pivot))
		x = n.Sub(below[1], n.Mul(factors, top[1]))
	}
	return n.Cast(n.Reshape(product, batch), n.in(0).DType)
}
