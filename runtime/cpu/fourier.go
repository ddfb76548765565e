package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/fft"
)

// A fourier transforms one signal at a time, in float64. A real one of even length is taken as a complex one of half that.
type fourier struct {
	x, out              tensor
	length, parts, bins int
	isHalved, isInverse bool
	plan                fft.Plan
	tables              memory // the plan's, and then the roots that part the halves
}

const complexBytes = 16

func prepareFourier(op ir.Fourier, s *kernels.Step) kernel {
	return func(b *binder) {
		f := &fourier{x: b.resolve(s.Args[0]), out: b.resolve(s.Out), isInverse: op.Inverse}
		last := len(f.x.Dims) - 1
		f.length, f.parts, f.bins = f.x.Dims[last-1], f.x.Dims[last], f.out.Dims[last-1]
		f.isHalved = f.parts == 1 && f.length%2 == 0
		b.admit(f.length, complexBytes)
		f.plan = fft.New(f.length >> asInt(f.isHalved))
		b.needScratch(complexBytes * f.plan.Scratch())
		tables := f.plan.Tables() + f.plan.Length*asInt(f.isHalved)
		if f.length <= lookEvery {
			b.needTable(tables, complexBytes)
			f.tables = memory{home: kernels.Constant, constant: elem.Bytes(make([]complex128, tables))}
			f.fillTables(f.tables.constant, make([]complex128, f.plan.Scratch()), func(int) {})
		} else { // binding cannot be cancelled, so the run fills long ones
			f.tables = b.workspace(complexBytes * tables)
			b.add(1, func(w *worker, _ int) { f.fillTables(w.bytes(&f.tables), elem.As[complex128](w.scratch), w.spender) })
		}
		run := transform[float32]
		if f.x.DType == dtype.F64 {
			run = transform[float64]
		}
		signals := f.x.Len() / f.length / f.parts
		b.addRanges(signals, 16*float64(signals)*float64(f.plan.Scratch()), func(w *worker, first, end int) {
			for signal := first; signal < end; signal++ {
				run(w, f, signal)
			}
		})
	}
}

func (f *fourier) fillTables(memory []byte, scratch []complex128, spend func(int)) {
	tables := elem.As[complex128](memory)
	f.plan.Fill(tables, scratch, spend)
	fft.Roots(tables[f.plan.Tables():], f.length, spend)
}

// transform gets the inverse as the conjugate of the transform of the conjugate.
func transform[T elem.Float](w *worker, f *fourier, signal int) {
	x := elem.As[T](w.array(&f.x).Bytes())[signal*f.length*f.parts:][:f.length*f.parts]
	z, tables, n, sign := elem.As[complex128](w.scratch), elem.As[complex128](w.bytes(&f.tables)), f.plan.Length, 1.0
	if f.isInverse {
		sign = -1
	}
	w.inPieces(0, n, 1, func(first, end int) {
		for i := first; i < end; i++ {
			switch {
			case f.isHalved:
				z[i] = complex(float64(x[2*i]), float64(x[2*i+1]))
			case f.parts == 2:
				z[i] = complex(float64(x[2*i]), sign*float64(x[2*i+1]))
			default:
				z[i] = complex(float64(x[i]), 0)
			}
		}
	})
	z = f.plan.Transform(tables, z, w.spender)
	out, roots := elem.As[[2]T](w.array(&f.out).Bytes())[signal*f.bins:][:f.bins], tables[f.plan.Tables():]
	w.inPieces(0, f.bins, 1, func(first, end int) {
		for bin := first; bin < end; bin++ {
			var y complex128
			if f.isHalved {
				y = fft.Unhalve(z, roots, bin)
			} else {
				y = z[bin]
			}
			out[bin] = [2]T{T(real(y)), T(sign * imag(y))}
		}
	})
}
