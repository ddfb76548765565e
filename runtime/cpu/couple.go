package cpu

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

func prepareCouple(op ir.Couple, s *kernels.Step) kernel {
	return func(b *binder) {
		args, out := b.resolveAll(s.Args), b.resolve(s.Out)
		rows, k := args[1].Dims[0], args[1].Dims[1]
		b.addRanges(rows, float64(args[0].Len())*float64(8*op.Sweeps), func(w *worker, row, end int) {
			q, p := elem.As[float32](w.array(&args[0]).Bytes()), elem.As[float32](w.array(&args[1]).Bytes())
			results := elem.As[float32](w.array(&out).Bytes())
			for ; row < end; row++ {
				result := results[row*(k+1):][:k+1]
				copy(result, p[row*k:][:k])
				result[k] = couple(w, op, q[row*k*k:][:k*k], result[:k])
			}
		})
	}
}

// couple corrects the probabilities of one row in place, and returns their residual.
func couple(w *worker, op ir.Couple, q, p []float32) float32 {
	k := len(p)
	times := func(i int) (sum float32) {
		for j, x := range q[i*k:][:k] {
			sum += x * p[j]
		}
		return sum
	}
	for sweep := 0; ; sweep++ {
		w.spend(len(q))
		var pqp, least, most float32
		for i := range p {
			product := times(i)
			if pqp += p[i] * product; i == 0 {
				least, most = product, product
			}
			least, most = min(least, product), max(most, product)
		}
		residual := max(most-pqp, pqp-least)
		if isOpen := residual >= float32(op.Tolerance); !isOpen || sweep == op.Sweeps {
			return residual
		}
		for i := range p {
			own, product := q[i*k+i], times(i)
			step := (pqp - product) / own
			total := 1 + step
			pqp = (pqp + step*(step*own+2*product)) / (total * total)
			p[i] += step
			for j := range p {
				p[j] /= total
			}
		}
	}
}
