package simd

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// A Rescale makes the results of an ir.ByteProduct from its exact sums, with the same bits on every instruction set.
type Rescale struct {
	Sums      []byte // int32s, or with AreFloats whole float32s
	AreFloats bool
	SumStride int

	Out       []byte
	Result    dtype.Type // I32, F32 or U8
	OutStride int

	Rows, Cols     int       // each at least 1
	Scales, Biases []float32 // U8 has no biases, and its scales must be finite
	Lo, Hi, Zero   uint8

	args rescaleArgs
}

// Rescale stores the results.
func (s *Set) Rescale(r *Rescale) { s.rescale(r) }

// finish does the columns from the given one on.
func (r *Rescale) finish(first int) {
	lo, hi := r.bounds()
	for row := range r.Rows {
		for col := first; col < r.Cols; col++ {
			sum, to := elem.As[int32](r.Sums)[row*r.SumStride+col], row*r.OutStride+col
			if r.AreFloats {
				sum = int32(math.Float32frombits(uint32(sum)))
			}
			// The conversion keeps the compiler from fusing this with the bias.
			switch x := float32(float32(sum) * r.Scales[col]); r.Result {
			case dtype.I32:
				elem.As[int32](r.Out)[to] = sum
			case dtype.F32:
				floats(r.Out)[to] = x + r.Biases[col]
			default:
				r.Out[to] = uint8(int32(math.RoundToEven(float64(min(max(x, lo), hi)))) + int32(r.Zero))
			}
		}
	}
}

func (r *Rescale) bounds() (lo, hi float32) {
	return float32(r.Lo) - float32(r.Zero), float32(r.Hi) - float32(r.Zero)
}
