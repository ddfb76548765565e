package cpu

import (
	"fmt"
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
	"github.com/kn/kn/limits"
)

// An interpolation is a sparse product with each [size][run] of x, where a run is all that follows the axis.
// Its table has, for each result, the positions and then the weights of its taps.
type interpolation struct {
	x, out                     tensor
	size, count, taps, run     int
	pointers, columns, weights memory
}

func (p *program) prepareInterpolate(op ir.Interpolate, s *kernels.Step) kernel {
	multiply := p.simd.SparseProduct(dtype.F32)
	return func(b *binder) {
		positions, weights := b.resolve(s.Args[1]), b.resolve(s.Args[2])
		in := &interpolation{x: b.resolve(s.Args[0]), out: b.resolve(s.Out), taps: positions.Dims[0], count: positions.Dims[1]}
		in.size, in.run = in.x.Dims[op.Axis], array.Count(in.x.Dims[op.Axis+1:])
		if max(in.size, positions.Len()) > math.MaxInt32 {
			ir.Must(0, fmt.Errorf("resizing an axis of %d elements to %d is %w", in.size, in.count, limits.ErrExceeded))
		}
		in.pointers, in.columns, in.weights = b.workspace(4*(in.count+1)), b.workspace(4*positions.Len()), b.workspace(4*positions.Len())
		b.add(1, func(w *worker, _ int) { in.tabulate(w, w.array(&positions), w.array(&weights)) })
		b.addRanges(in.out.Len()/in.run, float64(in.out.Len()*in.taps), func(w *worker, first, end int) {
			x, out := elem.As[float32](w.array(&in.x).Bytes()), elem.As[float32](w.array(&in.out).Bytes())
			columns, weights := elem.As[int32](w.bytes(&in.columns)), w.floats(&in.weights)
			var n int
			for ; first < end; first += n {
				at := first % in.count
				n = min(end-first, in.count-at, ceilDiv(lookEvery, in.taps))
				from, to := x[first/in.count*in.size*in.run:][:in.size*in.run], out[first*in.run:][:n*in.run]
				if w.spend(n * in.taps); in.run == 1 {
					blend(to, from, columns[at*in.taps:], weights[at*in.taps:], in.taps)
					continue
				}
				w.sparse = simd.SparseProduct{
					Pointers: elem.As[int32](w.bytes(&in.pointers))[at:][:n+1], Columns: columns, Nonzeros: elem.Bytes(weights),
					X: elem.Bytes(from), Out: elem.Bytes(to), Height: in.size, Width: in.run, Spend: w.spender,
				}
				if !multiply(&w.sparse) {
					panic("cpu: a position to interpolate at is out of range")
				}
			}
		})
	}
}

func (in *interpolation) tabulate(w *worker, positions, weights array.Array) {
	pointers, columns, table := elem.As[int32](w.bytes(&in.pointers)), elem.As[int32](w.bytes(&in.columns)), w.floats(&in.weights)
	from, factors := elem.As[int64](positions.Bytes()), elem.As[float32](weights.Bytes())
	pointers[0] = 0
	for i := range in.count {
		w.spend(in.taps)
		for tap := range in.taps {
			columns[i*in.taps+tap], table[i*in.taps+tap] = int32(from[tap*in.count+i]), factors[tap*in.count+i]
		}
		pointers[i+1] = int32((i + 1) * in.taps)
	}
}

// blend is the product for runs of one element.
func blend(out, x []float32, columns []int32, weights []float32, taps int) {
	if taps == 2 {
		factors := elem.As[[2]float32](elem.Bytes(weights))[:len(out)]
		for i, at := range elem.As[[2]int32](elem.Bytes(columns))[:len(out)] {
			out[i] = x[at[0]]*factors[i][0] + x[at[1]]*factors[i][1]
		}
		return
	}
	for i := range out {
		var sum float32
		for tap, weight := range weights[i*taps:][:taps] {
			sum += x[columns[i*taps+tap]] * weight
		}
		out[i] = sum
	}
}
