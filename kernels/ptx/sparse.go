package ptx

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
)

// sparseMatMul gives a few neighbouring results to a thread, which goes through their row's nonzeros in order. So the
// threads of a row read each row of x as one run, and need no atomics.
func (g *generator) sparseMatMul(pointers, columns, nonzeros, x kernels.View) {
	out, count, height := g.step.Out, columns.Shape[0], x.Shape[1]
	lanes := g.commonLanes(vectorLanes(x.DType), x.Shape[2])
	g.effort = g.effort.Mul(ceilDiv(count, out.Shape[1]).Max(one))
	g.eachResult("sparse_matmul", lanes, func(k *kernel, index asm.Value) []asm.Value {
		at := k.unravel(index, out.Shape...)
		sample, row, column := at[0], at[1], at[2]
		pointer := func(row asm.Value) asm.Value {
			return k.loadAs(dtype.I32, pointers, row, 1)[0].Max(0).Min(k.size(count))
		}
		sums := k.vars(lanes, k.Const(calc.Held(x.DType), 0))
		k.For(pointer(row), pointer(row.Add(1)), 1, func(j asm.Value) {
			position := k.loadPosition(columns, j, height)
			nonzero := k.load(nonzeros, sample.MulAdd(k.size(count), j), 1)[0]
			k.If(position.Lt(k.size(height)), func() {
				start := sample.MulAdd(k.size(height), position).MulAdd(k.size(x.Shape[2]), column)
				for i, value := range k.load(x, start, lanes) {
					sums[i].Accumulate(nonzero, value)
				}
			})
		})
		return sums
	})
}
