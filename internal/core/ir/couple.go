package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Couple moves probabilities p towards those that minimise pᵀQp, which is how Wu, Lin and Weng (2004) make one
// distribution from the odds of all pairs of classes. Its f32 operands are symmetric Q [rows, k, k] and p [rows, k].
//
// The residual of a row is the largest distance of an element of Qp from pᵀQp. While that is at least Tolerance, and at
// most Sweeps times, each element of p in turn is corrected. The result is [rows, k+1]: p, and then its residual.
type Couple struct {
	Sweeps    int
	Tolerance float64
}

func (op Couple) String() string {
	return fmt.Sprintf("couple sweeps=%d tolerance=%g", op.Sweeps, op.Tolerance)
}

// Infer implements [Op].
func (Couple) Infer(_ *Checks, args []Type) []Type {
	arity(args, 2)
	q, p := args[0], args[1]
	sameDType(Type{DType: dtype.F32}, q, p)
	minRank(p, 2)
	if _, fixed := p.Shape[1].Int(); !fixed || p.Rank() != 2 {
		Failf("%v must be a matrix with a fixed number of columns", p)
	}
	sameShape(q, Type{Shape: shape.Shape{p.Shape[0], p.Shape[1], p.Shape[1]}})
	return []Type{p.WithSize(1, p.Shape[1].Add(one))}
}

// Body implements [Composite].
func (op Couple) Body(b *Builder, args []*Value) []*Value {
	q, p := args[0], args[1]
	classes, _ := p.Shape[1].Int()
	for sweep := 0; ; sweep++ {
		qp := b.Reduce(elem.ReduceSum, b.Mul(q, b.Unsqueeze(p, 1)), 2)
		pqp := b.ReduceKeeping(elem.ReduceSum, b.Mul(p, qp), 1)
		residual := b.ReduceKeeping(elem.ReduceMax, b.Unary(elem.Abs, b.Sub(qp, pqp)), 1)
		if sweep == op.Sweeps {
			return []*Value{b.Concat(1, p, residual)}
		}
		next := p
		for i := range classes {
			at := shape.Fixed(i)
			row := b.Squeeze(b.Narrow(q, 1, at, one), 1)
			own, product := b.Narrow(row, 1, at, one), b.ReduceKeeping(elem.ReduceSum, b.Mul(row, next), 1)
			step := b.Div(b.Sub(pqp, product), own)
			total := b.Add(step, b.Like(p, 1))
			pqp = b.Div(b.Add(pqp, b.Mul(step, b.Add(b.Mul(step, own), b.Add(product, product)))), b.Mul(total, total))
			next = b.Div(b.Select(b.Binary(elem.Equal, b.Iota(p.Shape[1]), b.Dim(at)), b.Add(next, step), next), total)
		}
		p = b.Select(b.Binary(elem.GreaterEqual, residual, b.Like(p, op.Tolerance)), next, p)
	}
}
