package elem

import (
	"math"

	"github.com/kn/kn/dtype"
)

// Unary returns the loop for op, which must accept t.
func Unary(op UnaryOp, t dtype.Type) Loop {
	f := floatUnary[op]
	switch t {
	case dtype.Bool:
		return Map1(func(x bool) bool { return !x })
	case dtype.I8:
		return intUnary[int8](op)
	case dtype.I16:
		return intUnary[int16](op)
	case dtype.I32:
		return intUnary[int32](op)
	case dtype.I64:
		return intUnary[int64](op)
	case dtype.U8:
		return intUnary[uint8](op)
	case dtype.U16:
		return intUnary[uint16](op)
	case dtype.U32:
		return intUnary[uint32](op)
	case dtype.U64:
		return intUnary[uint64](op)
	case dtype.F16:
		return Map1(func(x dtype.Float16) dtype.Float16 { return dtype.ToFloat16(f(float64(x.Float32()))) })
	case dtype.BF16:
		return Map1(func(x dtype.BFloat16) dtype.BFloat16 { return dtype.ToBFloat16(f(float64(x.Float32()))) })
	case dtype.F32:
		return Map1(func(x float32) float32 { return float32(f(float64(x))) })
	default:
		return Map1(f)
	}
}

var floatUnary = map[UnaryOp]func(float64) float64{
	Abs:        math.Abs,
	Neg:        func(x float64) float64 { return -x },
	Sin:        math.Sin,
	Cos:        math.Cos,
	Atan:       math.Atan,
	Exp:        math.Exp,
	Log:        logarithm,
	Sqrt:       math.Sqrt,
	Reciprocal: func(x float64) float64 { return 1 / x },
	Sigmoid:    func(x float64) float64 { return math.Exp(min(x, 0)) / (1 + math.Exp(-math.Abs(x))) },
	Tanh:       math.Tanh,
	Erf:        math.Erf,
	Mish:       func(x float64) float64 { return x * math.Tanh(softplus(x)) },
	Softplus:   softplus,
	Floor:      math.Floor,
	Ceil:       math.Ceil,
	Round:      math.RoundToEven,
}

// logarithm scales subnormals up first, since math.Log on amd64 reads their exponent as if they were normal.
func logarithm(x float64) float64 {
	if x > 0 && x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func intUnary[T Integer](op UnaryOp) Loop {
	switch op {
	case Abs:
		return Map1(func(x T) T {
			if x < 0 {
				return -x
			}
			return x
		})
	case Neg:
		return Map1(func(x T) T { return -x })
	default:
		return Map1(func(x T) T { return ^x })
	}
}
