// Package feed fits what a user has at hand, such as a row of numbers or an image, to the inputs of a model.
package feed

import (
	"bytes"
	"fmt"
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/tensor"
)

// Cast converts t, and returns how many of its values were rounded to the nearest of a float type.
// A value that would change in any other way is an error.
func Cast(t *tensor.Tensor, to dtype.Type, bounds quota.Limits) (cast *tensor.Tensor, rounded int, err error) {
	before, err := (*array.Handle)(t).Unwrap()
	if err != nil {
		return nil, 0, err
	}
	if err := bounds.CheckMemory("the tensor once cast", int64(before.Len())*int64(to.Size())); err != nil {
		return nil, 0, err
	}
	if before, err = before.Dense(); err != nil {
		return nil, 0, err
	}
	after, err := before.Cast(to)
	if err != nil {
		return nil, 0, err
	}
	if !elem.Lossless(to, before.DType) {
		rounded, err = countRounded(before, after)
	}
	if err != nil {
		return nil, 0, err
	}
	return (*tensor.Tensor)(array.Wrap(after, nil)), rounded, nil
}

// countRounded needs two tests for a change. The way back alone would pass -1 for 255, and f64 alone 2^53+1 for 2^53.
func countRounded(before, after array.Array) (rounded int, err error) {
	piece := min(4096, before.Len())
	from, to := before.DType, after.DType
	wasPiece, isPiece, backPiece := make([]float64, piece), make([]float64, piece), make([]uint64, piece)
	for start := 0; start < before.Len(); start += piece {
		n, width := min(piece, before.Len()-start), from.Size()
		source, result := before.Bytes()[start*width:][:n*width], after.Bytes()[start*to.Size():][:n*to.Size()]
		was, is, back := wasPiece[:n], isPiece[:n], elem.Bytes(backPiece)[:n*width]
		elem.Cast(dtype.F64, from)(elem.Bytes(was), source, nil, nil)
		elem.Cast(dtype.F64, to)(elem.Bytes(is), result, nil, nil)
		elem.Cast(from, to)(back, result, nil, nil)
		for i := range n {
			same := was[i] == is[i] && !saturates(was[i], from, to) &&
				(from.IsFloat() || bytes.Equal(source[i*width:][:width], back[i*width:][:width]))
			switch {
			case same || to.IsFloat() && math.IsNaN(was[i]):
			case to.IsFloat() && !math.IsInf(is[i], 0):
				rounded++
			default:
				return 0, fmt.Errorf("element %d is %v, which %v cannot hold", start+i, before.At(start+i), to)
			}
		}
	}
	return rounded, nil
}

// saturates reports a float that is one past the highest 64-bit integer, which f64 cannot tell from it.
func saturates(x float64, from, to dtype.Type) bool {
	return from.IsFloat() && (to == dtype.I64 && x == 1<<63 || to == dtype.U64 && x == 1<<64)
}
