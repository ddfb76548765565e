package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kernels/simd"
)

// typedLoops are the kernels in plain Go that depend on the element type.
type typedLoops interface {
	reduce(w *worker, r *reduction, first, end int)
	accumulate(w *worker, l *lanes, op elem.BinaryOp, first, end int)
	along(w *worker, a *along, first, end int)
	challenge(largest bool, where []int64, best, terms []byte, position int)
	poolArgMax(w *worker, p *poolArgMax, line int, out []int64)
	top(w *worker, set *simd.Set, l *lanes, descending bool, lane, count int)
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

// combined takes Add, Mul, Min or Max, or 0 to replace x.
func combined[T elem.Number](op elem.BinaryOp, x, y T) T {
	switch op {
	case elem.Add:
		return x + y
	case elem.Mul:
		return x * y
	case elem.Min:
		return elem.Lesser(x, y)
	case elem.Max:
		return elem.Larger(x, y)
	}
	return y
}

// extremeOf takes two elements at a time, so that a turn does not wait for the one before.
func extremeOf[T, W elem.Number](largest bool, total W, x []T, at, step, n int) W {
	other := total
	for ; n > 0; n, at = n-2, at+2*step {
		if a, b := W(x[at]), W(x[at+step*min(n-1, 1)]); largest {
			total, other = max(total, a), max(other, b)
		} else {
			total, other = min(total, a), min(other, b)
		}
	}
	if largest {
		return max(total, other)
	}
	return min(total, other)
}

// foldLine combines n elements, a step apart from at on, into total.
func (loops[T, W]) foldLine(op elem.BinaryOp, total W, x []T, at, step, n int) W {
	if op == elem.Add && step == 1 {
		var s0, s1, s2, s3 W // so that no addition waits for the one before
		line := x[at:][:n]
		for ; len(line) >= 4; line = line[4:] {
			s0, s1, s2, s3 = s0+W(line[0]), s1+W(line[1]), s2+W(line[2]), s3+W(line[3])
		}
		total, at, n = total+(s0+s1+(s2+s3)), at+n-len(line), len(line)
	}
	if op == elem.Min || op == elem.Max {
		return extremeOf(op == elem.Max, total, x, at, step, n)
	}
	for ; n > 0; n, at = n-1, at+step {
		total = combined(op, total, W(x[at]))
	}
	return total
}
