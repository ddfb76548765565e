package elem

import (
	"math"
	"math/bits"

	"github.com/kn/kn/dtype"
)

// Cast returns the loop that converts values. Integers wrap; floats become integers by truncating and saturating,
// with NaN as 0; anything but zero is true; and narrowing a float rounds once, to even.
func Cast(to, from dtype.Type) Loop {
	if to == from {
		return Copy
	}
	switch from {
	case dtype.I8:
		return castInt[int8](to)
	case dtype.I16:
		return castInt[int16](to)
	case dtype.I32:
		return castInt[int32](to)
	case dtype.I64:
		return castInt[int64](to)
	case dtype.U8, dtype.Bool:
		return castInt[uint8](to)
	case dtype.U16:
		return castInt[uint16](to)
	case dtype.U32:
		return castInt[uint32](to)
	case dtype.U64:
		return castInt[uint64](to)
	case dtype.F16:
		return castFloat(to, func(x dtype.Float16) float64 { return float64(x.Float32()) })
	case dtype.BF16:
		return castFloat(to, func(x dtype.BFloat16) float64 { return float64(x.Float32()) })
	case dtype.F32:
		if to == dtype.F64 {
			return convert[float64, float32]
		}
		return castNative[float32](to)
	default:
		if to == dtype.F32 {
			return convert[float32, float64]
		}
		return castNative[float64](to)
	}
}

// castNative spells out the casts to the types of indices, which a call per element would slow several times over.
func castNative[From Float](to dtype.Type) Loop {
	switch to {
	case dtype.Bool:
		return isNonzero[From]
	case dtype.I32:
		return truncate[From, int32](math.MinInt32, math.MaxInt32)
	case dtype.I64:
		return truncate[From, int64](math.MinInt64, math.MaxInt64)
	}
	return castFloat(to, func(x From) float64 { return float64(x) })
}

func truncate[From Float, To Integer](lowest, highest To) Loop {
	atEnds := saturate(lowest, highest)
	return func(dst, a, _, _ []byte) {
		out, limit := As[To](dst), -From(lowest)
		for i, x := range As[From](a)[:len(out)] {
			if x > -limit && x < limit {
				out[i] = To(x)
			} else {
				out[i] = atEnds(float64(x))
			}
		}
	}
}

func isNonzero[From Number](dst, a, _, _ []byte) {
	out := As[bool](dst)
	for i, x := range As[From](a)[:len(out)] {
		out[i] = x != 0
	}
}

// Lossless reports whether every value of type from survives a cast to type to.
func Lossless(to, from dtype.Type) bool {
	switch {
	case to == from, from == dtype.Bool:
		return true
	case from.IsFloat():
		return to.IsFloat() && to.Size() > from.Size()
	case to.IsFloat():
		return to.Size() > from.Size()
	}
	return to.IsInt() && to.Size() > from.Size() && (from.IsUnsigned() || !to.IsUnsigned())
}

func convert[To, From Number](dst, a, _, _ []byte) {
	out, x := As[To](dst), As[From](a)
	for i := range out {
		out[i] = To(x[i])
	}
}

func convertVia[To, From any](widen func(From) float64, narrow func(float64) To) Loop {
	return func(dst, a, _, _ []byte) {
		out, x := As[To](dst), As[From](a)
		for i := range out {
			out[i] = narrow(widen(x[i]))
		}
	}
}

func castInt[From Integer](to dtype.Type) Loop {
	switch to {
	case dtype.I8, dtype.U8:
		return convert[uint8, From]
	case dtype.I16, dtype.U16:
		return convert[uint16, From]
	case dtype.I32, dtype.U32:
		return convert[uint32, From]
	case dtype.I64, dtype.U64:
		return convert[uint64, From]
	case dtype.Bool:
		return isNonzero[From]
	case dtype.F64:
		return convert[float64, From]
	case dtype.F32:
		return convert[float32, From]
	}
	return castFloat(to, roundToOdd[From])
}

// roundToOdd converts to float64 and sets the last bit if any were lost, so that rounding the result to a
// narrower float equals rounding x itself.
func roundToOdd[T Integer](x T) float64 {
	magnitude, sign := uint64(x), 1.0
	if x < 0 {
		magnitude, sign = -magnitude, -1
	}
	if extra := bits.Len64(magnitude) - 53; extra > 0 && magnitude&(1<<extra-1) != 0 {
		magnitude = (magnitude>>extra | 1) << extra
	}
	return sign * float64(magnitude)
}

func castFloat[From any](to dtype.Type, widen func(From) float64) Loop {
	switch to {
	case dtype.Bool:
		return convertVia(widen, func(x float64) bool { return x != 0 })
	case dtype.I8:
		return convertVia(widen, saturate[int8](math.MinInt8, math.MaxInt8))
	case dtype.I16:
		return convertVia(widen, saturate[int16](math.MinInt16, math.MaxInt16))
	case dtype.I32:
		return convertVia(widen, saturate[int32](math.MinInt32, math.MaxInt32))
	case dtype.I64:
		return convertVia(widen, saturate[int64](math.MinInt64, math.MaxInt64))
	case dtype.U8:
		return convertVia(widen, saturate[uint8](0, math.MaxUint8))
	case dtype.U16:
		return convertVia(widen, saturate[uint16](0, math.MaxUint16))
	case dtype.U32:
		return convertVia(widen, saturate[uint32](0, math.MaxUint32))
	case dtype.U64:
		return convertVia(widen, saturate[uint64](0, math.MaxUint64))
	case dtype.F16:
		return convertVia(widen, dtype.ToFloat16)
	case dtype.BF16:
		return convertVia(widen, dtype.ToBFloat16)
	case dtype.F32:
		return convertVia(widen, func(x float64) float32 { return float32(x) })
	default:
		return convertVia(widen, func(x float64) float64 { return x })
	}
}

// saturate exists because Go leaves the conversion of NaN and of floats out of range to the machine.
func saturate[T Integer](lowest, highest T) func(float64) T {
	return func(x float64) T {
		switch {
		case math.IsNaN(x):
			return 0
		case x <= float64(lowest):
			return lowest
		case x >= float64(highest):
			return highest
		}
		return T(x)
	}
}
