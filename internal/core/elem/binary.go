package elem

import (
	"errors"
	"math"
	"slices"

	"github.com/kn/kn/dtype"
)

// Binary returns the loop for op, which must accept t. If [Divides], the caller must [CheckDivisor] first.
func Binary(op BinaryOp, t dtype.Type) Loop {
	switch t {
	case dtype.I8:
		return intBinary[int8](op)
	case dtype.I16:
		return intBinary[int16](op)
	case dtype.I32:
		return intBinary[int32](op)
	case dtype.I64:
		return intBinary[int64](op)
	case dtype.U8, dtype.Bool:
		return intBinary[uint8](op)
	case dtype.U16:
		return intBinary[uint16](op)
	case dtype.U32:
		return intBinary[uint32](op)
	case dtype.U64:
		return intBinary[uint64](op)
	case dtype.F16:
		return halfBinary(op, dtype.ToFloat16)
	case dtype.BF16:
		return halfBinary(op, dtype.ToBFloat16)
	case dtype.F32:
		return numberBinary(op, floatFunc[float32](op))
	default:
		return numberBinary(op, floatFunc[float64](op))
	}
}

// ErrDivideByZero is the fault of an integer division, remainder or modulus by zero.
var ErrDivideByZero = errors.New("integer division by zero")

// Divides reports whether op on type t faults when its second operand is zero.
func Divides(op BinaryOp, t dtype.Type) bool {
	return t.IsInt() && (op == Div || op == Rem || op == Mod)
}

// CheckDivisor returns [ErrDivideByZero] if b holds a zero of the integer type t.
func CheckDivisor(t dtype.Type, b []byte) error {
	var found bool
	switch t.Size() {
	case 1:
		found = slices.Contains(b, 0)
	case 2:
		found = slices.Contains(As[uint16](b), 0)
	case 4:
		found = slices.Contains(As[uint32](b), 0)
	default:
		found = slices.Contains(As[uint64](b), 0)
	}
	if found {
		return ErrDivideByZero
	}
	return nil
}

// Lesser returns the smaller operand, or a NaN if there is one. Of 0 and -0 it returns x.
func Lesser[T Number](x, y T) T {
	if x <= y || x != x {
		return x
	}
	return y
}

// Larger returns the larger operand, or a NaN if there is one. Of 0 and -0 it returns x.
func Larger[T Number](x, y T) T {
	if x >= y || x != x {
		return x
	}
	return y
}

// numberBinary spells out the common loops, which a call per element would slow several times over.
func numberBinary[T Number](op BinaryOp, f func(T, T) T) Loop {
	if op.IsComparison() {
		return func(dst, a, b, _ []byte) { compare(op, As[bool](dst), As[T](a), As[T](b)) }
	}
	return func(dst, a, b, _ []byte) {
		out := As[T](dst)
		switch x, y := As[T](a)[:len(out)], As[T](b)[:len(out)]; op {
		case Add:
			for i := range out {
				out[i] = x[i] + y[i]
			}
		case Sub:
			for i := range out {
				out[i] = x[i] - y[i]
			}
		case Mul:
			for i := range out {
				out[i] = x[i] * y[i]
			}
		case Div:
			for i := range out {
				out[i] = x[i] / y[i]
			}
		case Min:
			for i := range out {
				out[i] = Lesser(x[i], y[i])
			}
		case Max:
			for i := range out {
				out[i] = Larger(x[i], y[i])
			}
		default:
			for i := range out {
				out[i] = f(x[i], y[i])
			}
		}
	}
}

func compare[T Number](op BinaryOp, out []bool, x, y []T) {
	if op == Greater || op == GreaterEqual {
		x, y = y, x
	}
	switch x, y = x[:len(out)], y[:len(out)]; op {
	case Equal, NotEqual:
		for i := range out {
			out[i] = (x[i] == y[i]) == (op == Equal)
		}
	case Less, Greater:
		for i := range out {
			out[i] = x[i] < y[i]
		}
	default:
		for i := range out {
			out[i] = x[i] <= y[i]
		}
	}
}

func halfBinary[H interface{ Float32() float32 }](op BinaryOp, narrow func(float64) H) Loop {
	if op.IsComparison() {
		f := comparison[float32](op)
		return map2(func(x, y H) bool { return f(x.Float32(), y.Float32()) })
	}
	f := floatFunc[float32](op)
	return map2(func(x, y H) H { return narrow(float64(f(x.Float32(), y.Float32()))) })
}

func comparison[T Number](op BinaryOp) func(T, T) bool {
	switch op {
	case Equal:
		return func(x, y T) bool { return x == y }
	case NotEqual:
		return func(x, y T) bool { return x != y }
	case Less:
		return func(x, y T) bool { return x < y }
	case LessEqual:
		return func(x, y T) bool { return x <= y }
	case Greater:
		return func(x, y T) bool { return x > y }
	default:
		return func(x, y T) bool { return x >= y }
	}
}

// arithmetic returns the operations that Go spells alike for integers and floats, or nil.
func arithmetic[T Number](op BinaryOp) func(T, T) T {
	switch op {
	case Add:
		return func(x, y T) T { return x + y }
	case Sub:
		return func(x, y T) T { return x - y }
	case Mul:
		return func(x, y T) T { return x * y }
	case Div:
		return func(x, y T) T { return x / y }
	case Min:
		return Lesser[T]
	case Max:
		return Larger[T]
	default:
		return nil
	}
}

func floatFunc[T Float](op BinaryOp) func(T, T) T {
	switch op {
	case Rem:
		return func(x, y T) T { return T(math.Mod(float64(x), float64(y))) }
	case Mod:
		return func(x, y T) T {
			r := T(math.Mod(float64(x), float64(y)))
			if r == 0 {
				return T(math.Copysign(0, float64(y)))
			}
			return withSignOf(r, y)
		}
	case Pow:
		return func(x, y T) T { return T(power(float64(x), float64(y))) }
	default:
		return arithmetic[T](op)
	}
}

// power scales subnormals up first, since math.Pow takes a logarithm: see [logarithm].
func power(x, y float64) float64 {
	if x > 0 && x < 0x1p-1022 {
		return math.Pow(x*0x1p54, y) * math.Pow(0x1p-54, y)
	}
	return math.Pow(x, y)
}

func intBinary[T Integer](op BinaryOp) Loop {
	switch op {
	case Rem:
		return map2(func(x, y T) T { return x % y })
	case Mod:
		return map2(func(x, y T) T { return withSignOf(x%y, y) })
	case Pow:
		return map2(intPow[T])
	case And:
		return map2(func(x, y T) T { return x & y })
	case Or:
		return map2(func(x, y T) T { return x | y })
	case Xor:
		return map2(func(x, y T) T { return x ^ y })
	default:
		return numberBinary(op, arithmetic[T](op))
	}
}

// withSignOf turns a truncated remainder into a floored one.
func withSignOf[T Number](remainder, divisor T) T {
	if remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}

// intPow wraps. A negative power is truncated, and so is 0 unless the base is 1 or -1.
func intPow[T Integer](base, power T) T {
	if power < 0 {
		if base != 1 && base != ^T(0) {
			return 0
		}
		power &= 1
	}
	result := T(1)
	for ; power != 0; power >>= 1 {
		if power&1 != 0 {
			result *= base
		}
		base *= base
	}
	return result
}

// SortKey returns a number that orders as x does, with both zeros alike and NaN last.
func SortKey(x float32) uint32 {
	if x != x {
		return math.MaxUint32
	}
	bits := math.Float32bits(x + 0) // which is never -0
	return bits ^ (uint32(int32(bits)>>31) | 1<<31)
}
