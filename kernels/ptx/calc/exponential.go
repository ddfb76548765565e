package calc

import (
	"math"
	"slices"

	"github.com/kn/kn/kernels/ptx/asm"
)

// The functions here take an F32 or an F64, and are within a few units in the last place; the tests hold them to 8.

// byPrecision returns the first choice for an F32 and the second for an F64.
func byPrecision[T any](x asm.Value, single, double T) T {
	if x.Type == asm.F32 {
		return single
	}
	return double
}

// polynomial evaluates coefficients given from the constant term up.
func polynomial(x asm.Value, coefficients ...float64) asm.Value {
	last := len(coefficients) - 1
	sum := x.Like(coefficients[last])
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = x.MulAdd(sum, c)
	}
	return sum
}

// series sums the first terms of a power series.
func series(x asm.Value, terms int, coefficient func(power int) float64) asm.Value {
	coefficients := make([]float64, terms)
	for i := range coefficients {
		coefficients[i] = coefficient(i)
	}
	return polynomial(x, coefficients...)
}

func inverseFactorial(n int) float64 {
	product := 1.0
	for i := range n {
		product *= float64(i + 1)
	}
	return 1 / product
}

// inverseOdd gives the series of atanh(s)/s in s², and of atan(s)/s in -s².
func inverseOdd(n int) float64 { return 1 / float64(2*n+1) }

func withSign(magnitude, sign asm.Value) asm.Value {
	return sign.InRegister().Apply("copysign", magnitude)
}

// atMost limits x from above, and passes a NaN on.
func atMost(x asm.Value, limit float64) asm.Value { return x.Gt(limit).Select(x.Like(limit), x) }

// fraction returns x/y to within two units in the last place, for y between 2^-100 and 2^100.
func fraction(x, y asm.Value) asm.Value {
	if x.Type == asm.F32 {
		return x.Mul(y.Apply("rcp.approx.ftz"))
	}
	return x.Div(y)
}

// Sqrt returns the correctly rounded square root.
func Sqrt(x asm.Value) asm.Value { return x.Apply("sqrt.rn") }

// ln2High has so few bits that its product with any exponent is exact, in either precision.
const (
	ln2High = 0x1.62ep-1
	ln2Low  = math.Ln2 - ln2High
)

// Exp returns e^x.
func Exp(x asm.Value) asm.Value {
	if x.Type == asm.F32 {
		// The hardware raises 2 to a power. What rounding that power lost is put back to first order.
		const log2eHigh = 0x1.715476p0
		x = x.Apply("max.NaN", -200).Apply("min.NaN", 200)
		power := x.Mul(log2eHigh)
		lost := x.MulAdd(math.Log2E-log2eHigh, x.MulAdd(log2eHigh, power.Neg()))
		return power.Apply("ex2.approx").Mul(lost.MulAdd(math.Ln2, 1))
	}
	x = atMost(x.Lt(-800).Select(x.Like(-800), x), 800)
	n := x.Mul(math.Log2E).Round("rni")
	result := series(n.MulAdd(-ln2Low, n.MulAdd(-ln2High, x)), 14, inverseFactorial)
	exponent := n.To(asm.S32)
	for _, part := range []asm.Value{exponent.Shr(1), exponent.Sub(exponent.Shr(1))} { // 2^n itself may not fit
		result = result.Mul(part.Add(1023).To(asm.S64).Shl(52).As(asm.F64))
	}
	return result
}

// Log returns the natural logarithm, as e*ln(2) + 2*atanh((m-1)/(m+1)) where x is m*2^e and m is near 1.
func Log(x asm.Value) asm.Value {
	const boost = 54 // makes a subnormal normal
	signed, fractionBits := byPrecision(x, asm.S32, asm.S64), byPrecision(x, 23, 52)
	tiny := x.Lt(byPrecision(x, 0x1p-126, 0x1p-1022))
	bits := tiny.Select(x.Mul(float64(1<<boost)), x).As(signed)
	e := bits.Sub(x.Like(1 / math.Sqrt2).As(signed)).Shr(fractionBits)
	m := bits.Sub(e.Shl(fractionBits)).As(x.Type)
	exponent := e.To(asm.S32).To(x.Type).Sub(tiny.Select(x.Like(boost), 0))
	s := m.Sub(1).Div(m.Add(1))
	logM := s.Mul(2).Mul(series(s.Mul(s), byPrecision(x, 5, 11), inverseOdd))
	result := exponent.MulAdd(ln2High, exponent.MulAdd(ln2Low, logM))
	result = x.Gt(0).Select(result, x.Eq(0).Select(x.Like(math.Inf(-1)), math.NaN()))
	return x.Eq(math.Inf(1)).Select(x, result)
}

func sigmoid(x asm.Value) asm.Value {
	e := Exp(x.Abs().Neg())
	return fraction(x.Lt(0).Select(e, 1), e.Add(1))
}

// tanh is u/(u+2) for u = e^2x - 1, which comes from its own series where subtracting 1 would cancel.
func tanh(x asm.Value) asm.Value {
	y := atMost(x.Abs().Mul(2), 40)
	small := y.Mul(series(y, byPrecision(x, 10, 18), func(n int) float64 { return inverseFactorial(n + 1) }))
	u := y.Lt(1).Select(small, Exp(y).Sub(1))
	return withSign(u.Div(u.Add(2)), x)
}

// softplus is max(x, 0) + log(1+u) for u = e^-|x|, and log(1+u) is 2*atanh(u/(2+u)).
func softplus(x asm.Value) asm.Value {
	u := Exp(x.Abs().Neg())
	twiceS := u.Mul(x.Like(2).Div(u.Add(2)))
	return twiceS.MulAdd(series(twiceS.Mul(twiceS).Mul(0.25), byPrecision(x, 8, 17), inverseOdd), x.Max(0))
}

// mish uses that tanh(log(1+e)) is n/(n+2) for n = e*(e+2). It multiplies by the root of e twice, so that only the
// last product can underflow.
func mish(x asm.Value) asm.Value {
	const identityFrom = 20
	root := Exp(x.Mul(0.5))
	e := root.Mul(root)
	return x.Gt(identityFrom).Select(x, x.Mul(root.Mul(e.Add(2)).Div(e.MulAdd(e.Add(2), 2))).Mul(root))
}

func erf(x asm.Value) asm.Value {
	if x.Type == asm.F64 {
		return erfBySeries(x)
	}
	// These are least-squares fits: of erf(x)/x in x² below 1, and of log2(erfc(x)) in x-1 from 1 to 4.
	a := atMost(x.Abs(), 4)
	near := a.Mul(polynomial(a.Mul(a),
		1.1283791065, -0.3761262596, 0.1128359735, -0.02685432881, 0.005189312156, -8.018855006e-4, 7.882497448e-5))
	logFar := polynomial(a.Sub(1),
		-2.6684167385, -3.8072235584, -1.2163747549, -0.05981694162, 0.01416236814, -0.002546454081, 2.422348916e-4)
	return withSign(a.Lt(1).Select(near, x.Like(1).Sub(logFar.Apply("ex2.approx.ftz"))), x)
}

// erfBySeries sums 2/sqrt(pi) * e^-x² * x * (1 + 2x²/3 * (1 + 2x²/5 * ...)), none of whose terms cancel.
func erfBySeries(x asm.Value) asm.Value {
	const saturated, terms = 6, 110
	b, a := x.Builder(), atMost(x.Abs(), saturated)
	square := a.Mul(a)
	sum, divisor := b.Var(x.Like(1)), b.Var(x.Like(terms+0.5))
	b.While(func() asm.Value { return divisor.Gt(1) }, func() {
		sum.Set(square.Div(divisor).MulAdd(sum, 1))
		divisor.Set(divisor.Sub(1))
	})
	result := a.Mul(Exp(square.Neg()).Mul(sum).Mul(2 / math.SqrtPi))
	return withSign(a.Eq(saturated).Select(x.Like(1), atMost(result, 1)), x)
}
