package alu

import "math"

// approximate gives the .approx instructions. The ISA bounds their error and does not fix their bits. Where the
// bound is far above rounding error, the result here is made about as coarse, so that a kernel which needs more
// than the hardware promises fails its tests.
func approximate(opcode string, f format) (scalar, int) {
	var function func(float64) float64
	switch {
	case opcode == "rcp" && (f == single || f == double):
		function = func(x float64) float64 { return 1 / x }
	case opcode == "rsqrt" && (f == single || f == double):
		function = func(x float64) float64 { return 1 / math.Sqrt(x) }
	case opcode == "ex2" && f != double:
		function = math.Exp2
	case opcode == "tanh" && f != double:
		function = coarseTanh
	case f != single:
		return nil, 0
	case opcode == "sqrt":
		function = math.Sqrt
	case opcode == "lg2":
		function = func(x float64) float64 { return fixedPoint(math.Log2(x)) }
	case opcode == "sin":
		function = func(x float64) float64 { return fixedPoint(math.Sin(coarseAngle(x))) }
	case opcode == "cos":
		function = func(x float64) float64 { return fixedPoint(math.Cos(coarseAngle(x))) }
	case opcode == "div":
		return divideApproximately, 2
	default:
		return nil, 0
	}
	return func(a, _, _ uint64) uint64 { return f.round(function(f.value(a)), 0, nearest) }, 1
}

// fixedPoint models a bound on absolute error: small results have few correct digits.
func fixedPoint(x float64) float64 { return math.RoundToEven(x*0x1p23) * 0x1p-23 }

// coarseAngle models a range reduction in single precision.
func coarseAngle(x float64) float64 { return float64(float32(x/(2*math.Pi))) * (2 * math.Pi) }

// coarseTanh keeps 12 bits of the fraction, for a promised relative error of 2^-11. Subnormal inputs pass through.
func coarseTanh(x float64) float64 {
	if math.Abs(x) < 0x1p-126 {
		return x
	}
	return math.Float64frombits(math.Float64bits(math.Tanh(x)) &^ ones(52-12))
}

// divideApproximately is a * (1/b), where the reciprocal of a huge divisor is zero.
func divideApproximately(a, b, _ uint64) uint64 {
	x, y := single.value(a), single.value(b)
	if math.Abs(y) > 0x1p126 {
		y = math.Copysign(math.Inf(1), y)
	}
	return single.round(x/y, 0, nearest)
}
