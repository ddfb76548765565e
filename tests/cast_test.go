package tests

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
)

// exactValue returns x without rounding, or nil for NaN.
func exactValue(x any) *big.Float {
	var wide float64
	switch x := x.(type) {
	case bool:
		wide = truth(x)
	case dtype.Float16:
		wide = float64(x.Float32())
	case dtype.BFloat16:
		wide = float64(x.Float32())
	case float32:
		wide = float64(x)
	case float64:
		wide = x
	default:
		n, _ := new(big.Int).SetString(fmt.Sprint(x), 10)
		return new(big.Float).SetInt(n)
	}
	if math.IsNaN(wide) {
		return nil
	}
	return big.NewFloat(wide)
}

func toInteger[To elem.Integer](lowest, highest To) func(x *big.Float, from dtype.Type) To {
	return func(x *big.Float, from dtype.Type) To {
		switch {
		case x == nil:
			return 0
		case from.IsFloat() && x.Cmp(exactValue(lowest)) < 0:
			return lowest
		case from.IsFloat() && x.Cmp(exactValue(highest)) > 0:
			return highest
		}
		whole, _ := x.Int(nil)
		return wrapped[To](whole)
	}
}

// toFloat rounds a large integer to the target's precision itself, so that narrow has nothing left to round.
func toFloat[To dtype.Element](narrow func(float64) To) func(x *big.Float, from dtype.Type) To {
	return func(x *big.Float, from dtype.Type) To {
		if x == nil {
			return narrow(nan)
		}
		if from.IsInt() {
			x.SetPrec(uint(precision[dtype.Of[To]()]))
		}
		wide, _ := x.Float64()
		return narrow(wide)
	}
}

func TestCastsBetweenAllTypes(t *testing.T) {
	for _, test := range []func(*testing.T){
		castsFrom[bool], castsFrom[int8], castsFrom[int16], castsFrom[int32], castsFrom[int64],
		castsFrom[uint8], castsFrom[uint16], castsFrom[uint32], castsFrom[uint64],
		castsFrom[dtype.Float16], castsFrom[dtype.BFloat16], castsFrom[float32], castsFrom[float64],
	} {
		test(t)
	}
}

func castsFrom[From dtype.Element](t *testing.T) {
	testCast[From](t, func(x *big.Float, _ dtype.Type) bool { return x == nil || x.Sign() != 0 })
	testCast[From](t, toInteger[int8](math.MinInt8, math.MaxInt8))
	testCast[From](t, toInteger[int16](math.MinInt16, math.MaxInt16))
	testCast[From](t, toInteger[int32](math.MinInt32, math.MaxInt32))
	testCast[From](t, toInteger[int64](math.MinInt64, math.MaxInt64))
	testCast[From](t, toInteger[uint8](0, math.MaxUint8))
	testCast[From](t, toInteger[uint16](0, math.MaxUint16))
	testCast[From](t, toInteger[uint32](0, math.MaxUint32))
	testCast[From](t, toInteger[uint64](0, math.MaxUint64))
	testCast[From](t, toFloat(dtype.ToFloat16))
	testCast[From](t, toFloat(dtype.ToBFloat16))
	testCast[From](t, toFloat(func(x float64) float32 { return float32(x) }))
	testCast[From](t, toFloat(func(x float64) float64 { return x }))
}

func testCast[From, To dtype.Element](t *testing.T, convert func(x *big.Float, from dtype.Type) To) {
	from, to := dtype.Of[From](), dtype.Of[To]()
	t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
		cast := func(g *graph.Graph, x graph.Value) graph.Value { return g.Cast(x, to) }
		kntest.TestUnary(t, cast, func(x From) To { return convert(exactValue(x), from) }, exactly, everywhere(t))
	})
}

func TestCastExamples(t *testing.T) {
	e := newExample(1)
	cast := func(x, want *tensor.Tensor, through ...dtype.Type) {
		for _, constant := range []bool{false, true} {
			v := e.operand(x, constant)
			for _, dt := range append(through, want.DType()) {
				v = e.Cast(v, dt)
			}
			e.expect(v, want)
		}
	}
	cast(tensor.Scalar[int8](-1), tensor.Scalar[uint32](4294967295))
	cast(tensor.Scalar[int32](-1), tensor.Scalar[uint8](255))
	cast(tensor.Scalar[float32](-1), tensor.Scalar[int8](-1))
	cast(tensor.Scalar[float32](-1), tensor.Scalar[int32](-1))
	cast(tensor.Scalar[float32](-1), tensor.Scalar[int64](-1))
	cast(tensor.Scalar[uint64](0xdeadbeefdeadbeef), tensor.Scalar[uint64](0xdeadbeefdeadbeef))
	cast(tensor.Scalar[int8](-1), tensor.Scalar[uint32](65535), dtype.U16)
	cast(tensor.Scalar[int8](-1), tensor.Scalar[uint32](4294967295), dtype.I16)
	cast(tensor.Scalar[int8](-1), tensor.Scalar[uint8](0), dtype.F32)
	cast(tensor.Scalar[float32](-3.75), tensor.Scalar[float32](-3), dtype.I64)
	cast(tensor.Scalar[float32](2049), tensor.Scalar[float32](2048), dtype.F16)
	cast(tensor.Scalar[float32](257), tensor.Scalar[float32](256), dtype.BF16)
	cast(tensor.Scalar[int32](256), tensor.Scalar[int32](1), dtype.Bool)
	// Each of these lies just above a tie, which a detour through another float would round down.
	cast(tensor.Scalar(2049+1e-9), tensor.Scalar(dtype.Float16(0x6801)))
	cast(tensor.Scalar(257+1e-9), tensor.Scalar(dtype.BFloat16(0x4381)))
	cast(tensor.Scalar[int32](1<<30+1<<22+1), tensor.Scalar(dtype.BFloat16(0x4e81)))
	cast(tensor.Scalar[int64](1<<60+1<<36+1), tensor.Scalar[float32](1<<60+1<<37))
	e.check(t, exactly)
}

// The optimizer merges casts, and must know every case in which it may not.
func TestChainsOfTwoCasts(t *testing.T) {
	sweep(t, dtype.All(), func(e *example, from dtype.Type) {
		values := tensor.Of([]int64{0, 1, -1, 127, -128, 255, 257, 2049, -40000, 1<<24 + 1, -1<<31 - 1, 1<<60 + 1<<36 + 1})
		if from.IsFloat() {
			values = tensor.Of([]float64{0, -1.5, 1e-30, 255.5, 2049 + 1e-9, 257 + 1e-9, -7e4, 3e9, 1e300, -inf, nan})
		}
		x := e.input(values.Cast(from))
		for _, through := range dtype.All() {
			for _, to := range dtype.All() {
				e.expect(e.Cast(e.Cast(x, through), to), values.Cast(from).Cast(through).Cast(to))
			}
		}
	}, exactly)
}

func TestBitCastsKeepTheBits(t *testing.T) {
	e := newExample(1)
	e.expect(e.BitCast(e.input(tensor.Of([]float32{1, -2})), dtype.U32), tensor.Of([]uint32{0x3f800000, 0xc0000000}))
	e.expect(e.BitCast(e.input(tensor.Scalar[int64](0x4008000000000000)), dtype.F64), tensor.Scalar(3.0))
	e.expect(e.BitCast(e.input(tensor.Scalar(dtype.Float16(0x3f80))), dtype.BF16), tensor.Scalar(dtype.BFloat16(0x3f80)))
	e.expect(e.BitCast(e.input(tensor.Of([]bool{true, false})), dtype.I8), tensor.Of([]int8{1, 0}))
	// Among these are signalling NaNs of each width, which arithmetic or a conversion would change.
	patterns := tensor.Of([]uint64{0, 1, 0x7c01, 0xff81, 0x7f800001, 0x80000000, 0x7ff0000000000001, 0xdeadbeefdeadbeef})
	for _, from := range intTypes {
		for _, through := range numberTypes {
			if bits := patterns.Cast(from); from.Size() == through.Size() {
				e.expect(e.BitCast(e.BitCast(e.input(bits), through), from), bits)
				e.expect(e.BitCast(e.Flip(e.BitCast(e.input(bits), through), 0), from), bits.Flip(0))
			}
		}
	}
	e.check(t, exactly)
}
