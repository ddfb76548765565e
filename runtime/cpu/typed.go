package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// typedLoops are the kernels in plain Go that depend on the element type.
type typedLoops interface {
	reduce(w *worker, r *reduction, first, end int)
	accumulate(w *worker, l *lanes, op elem.BinaryOp, first, end int)
	argSort(w *worker, l *lanes, descending bool, first, end int)
}

// loops works on elements of type T, and makes its sums in W.
type loops[T elem.Number, W int64 | uint64 | float64] struct{}

// loopsFor has no entry for f16 and bf16, which the optimizer widens.
var loopsFor = map[dtype.Type]typedLoops{
	dtype.I8: loops[int8, int64]{}, dtype.I16: loops[int16, int64]{}, dtype.I32: loops[int32, int64]{},
	dtype.I64: loops[int64, int64]{}, dtype.Bool: loops[uint8, uint64]{}, dtype.U8: loops[uint8, uint64]{},
	dtype.U16: loops[uint16, uint64]{}, dtype.U32: loops[uint32, uint64]{}, dtype.U64: loops[uint64, uint64]{},
	dtype.F32: loops[float32, float64]{}, dtype.F64: loops[float64, float64]{},
}

// foldLine combines n elements, a step apart from at on, into total. op is Add, Mul, Min or Max.
func (loops[T, W]) foldLine(op elem.BinaryOp, total W, x []T, at, step, n int) W {
	for range n {
		switch v := W(x[at]); op {
		case elem.Add:
			total += v
		case elem.Mul:
			total *= v
		case elem.Min:
			total = elem.Lesser(total, v)
		default:
			total = elem.Larger(total, v)
		}
		at += step
	}
	return total
}
