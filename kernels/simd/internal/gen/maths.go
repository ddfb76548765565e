package main

import "math"

// The polynomials are minimax fits over the stated ranges, with their coefficients rounded to float32 one at a time.
// The worst error of each function is stated in package simd, whose tests hold it to that.

const (
	signBit = 0x80000000
	// Adding rounder to a small number leaves the nearest integer, plus float32's exponent bias, in the low bits.
	rounder = 0x1.8p23 + 127
)

var infinity = float32(math.Inf(1))

func (b *block) abs(x vec) vec    { return b.and(x, bits(signBit-1)) }
func (b *block) negate(x vec) vec { return b.apply(opXor, x, bits(signBit)) }

func (b *block) withSignOf(magnitude, x vec) vec { return b.or(magnitude, b.and(x, bits(signBit))) }

func (b *block) clamp(x vec, lo, hi float32) vec {
	return b.atMost(b.atLeast(x, number(lo)), number(hi))
}

// exp splits x into n*ln(2) + r with |r| <= ln(2)/2. It scales by 2^n in two steps, to reach subnormals and infinity.
func (b *block) exp(x vec) vec {
	const ln2High, ln2Low = 0.693359375, math.Ln2 - 0.693359375
	x = b.clamp(x, -104, 89)
	n := b.apply(opRound, b.times(x, number(math.Log2E)))
	r := b.fma(n, number(-ln2Low), b.fma(n, number(-ln2High), x))
	p := b.polynomial(r, 1, 1, 0.49999994, 0.16666521, 0.041668262, 0.008368672, 0.0013820967)
	biased := b.apply(opAddIntegers, b.apply(opRoundToInteger, n), bits(2*127))
	half := b.shiftRight(biased, 1)
	rest := b.apply(opSubtractIntegers, biased, half)
	return b.times(b.times(p, b.shiftLeft(half, 23)), b.shiftLeft(rest, 23))
}

// exp2 returns 2^(x*scale), for a power in [-127.5, 128.5]. It is exactly 0 below -126.5, and infinite above 127.5.
func (b *block) exp2(x vec, scale float32) vec {
	rounded := b.fma(x, number(scale), number(rounder))
	fraction := b.fms(x, number(scale), b.minus(rounded, number(rounder)))
	p := b.polynomial(fraction, 1, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269407)
	return b.times(p, b.shiftLeft(rounded, 23))
}

// expOfNegative is a cheaper exp for x <= 0, which gives 0 instead of most subnormals.
func (b *block) expOfNegative(x vec) vec { return b.exp2(b.atLeast(x, number(-88)), math.Log2E) }

// gated returns x * sigmoid(gate).
func (b *block) gated(x, gate vec) vec {
	return b.over(x, b.plus(b.exp2(b.clamp(gate, -89, 88), -math.Log2E), number(1)))
}

func (b *block) sigmoid(x vec) vec {
	e := b.exp(b.or(x, bits(signBit)))
	return b.over(b.chooseBySign(x, e, number(1)), b.plus(e, number(1)))
}

// tanh is an odd polynomial below 0.625, and 1 - 2/(exp(2x)+1) above.
func (b *block) tanh(x vec) vec {
	a := b.abs(x)
	far := b.minus(number(1), b.over(number(2), b.plus(b.exp2(b.atMost(a, number(10)), 2*math.Log2E), number(1))))
	z := b.times(a, a)
	near := b.fma(b.times(b.polynomial(z, -0.33333284, 0.13331485, -0.05374299, 0.02064901, -0.005715355), z), a, a)
	return b.withSignOf(b.choose(b.compare(a, less, number(0.625)), near, far), x)
}

// erf is an odd polynomial below 0.875, and 1 - 2^polynomial up to 4, where it reaches 1.
func (b *block) erf(x vec) vec {
	a := b.atMost(b.abs(x), number(4))
	logErfc := b.polynomial(a, -0.00020805367, -1.6272004, -0.9187382, -0.15040101, 0.032288864, -0.0044463445, 0.00028839332)
	far := b.minus(number(1), b.exp2(logErfc, 1))
	p := b.polynomial(b.times(a, a), 0.12837915, -0.37612504, 0.112819076, -0.02676947, 0.0049967575, -0.00060061767)
	return b.withSignOf(b.choose(b.compare(a, less, number(0.875)), b.fma(p, a, a), far), x)
}

// gelu takes the normal distribution's tail beyond |x| as 2^polynomial, fitted up to 6 and reaching exactly 0 at 13.
func (b *block) gelu(x vec) vec {
	a := b.atMost(number(13), b.abs(x))
	tail := b.exp2(b.polynomial(a, -1, -1.1511219, -0.45904148, -0.053027727, 0.007823546, -0.0006893547, 2.386318e-05), 1)
	return b.times(x, b.chooseBySign(x, tail, b.minus(number(1), tail)))
}

// geluTanh uses (1 + tanh(u))/2 = sigmoid(2u).
func (b *block) geluTanh(x vec) vec {
	scale := 2 * math.Sqrt(2/math.Pi)
	return b.gated(x, b.times(x, b.polynomial(b.times(x, x), float32(scale), float32(scale*0.044715))))
}

// softplus is max(x, 0) + log1p(exp(-|x|)), with a polynomial for log1p on [0, 1].
func (b *block) softplus(x vec) vec {
	t := b.exp(b.or(x, bits(signBit)))
	p := b.polynomial(t, 1, -0.4999994, 0.3333076, -0.2496134, 0.19710165, -0.15399186, 0.10756218, -0.058422636, 0.020613005, -0.003409945)
	return b.fma(p, t, b.atLeast(x, number(0)))
}

// mish uses tanh(softplus(x)) = n/(n+2), where n = e*(e+2) and e = exp(x).
func (b *block) mish(x vec) vec {
	e := b.exp(b.atMost(x, number(20)))
	n := b.times(e, b.plus(e, number(2)))
	return b.times(x, b.over(n, b.plus(n, number(2))))
}

// log splits x into 2^n * m with m in [2/3, 4/3), after scaling up a subnormal.
func (b *block) log(x vec) vec {
	tiny := b.compare(x, less, number(0x1p-126))
	normal := b.choose(tiny, b.times(x, number(0x1p23)), x)
	exponent := b.and(b.apply(opSubtractIntegers, normal, number(2.0/3)), bits(0xff800000))
	f := b.minus(b.apply(opSubtractIntegers, normal, exponent), number(1))
	n := b.fma(b.apply(opFromInteger, exponent), number(0x1p-23), b.and(tiny, number(-23)))
	p := b.polynomial(f, -0.5, 0.33333215, -0.24999802, 0.20010448, -0.16680303, 0.14005259, -0.121868156, 0.13987236, -0.12880453)
	result := b.fma(n, number(math.Ln2), b.fma(b.times(p, f), f, f))
	result = b.choose(b.compare(x, equal, number(0)), number(-infinity), result)
	result = b.choose(b.compare(x, less, number(infinity)), result, x) // infinity and NaN stay
	return b.or(result, b.compare(x, less, number(0)))
}

// toInteger truncates and saturates to a range that float32 holds exactly, with NaN as 0.
func (b *block) toInteger(x vec, lo, hi float32) vec {
	return b.apply(opTruncateToInteger, b.clamp(b.and(x, b.compare(x, equal, x)), lo, hi))
}

// toInt32 is toInteger for the whole range. x86 gives the lowest integer for a float that is too large.
func (b *block) toInt32(x vec) vec {
	const largest = 0x1p31 - 128
	return b.or(b.toInteger(x, math.MinInt32, largest), b.and(b.compare(x, greater, number(largest)), bits(127)))
}

// largestAngle bounds what sine and cosine take.
const largestAngle = 0x1p17

// sineAfter returns the sine of a - n*π, which must be within a little over π/2 of 0.
func (b *block) sineAfter(a, n vec) vec {
	const high, middle = 0x1.921fb6p+1, -0x1.777a5cp-24
	r := b.fma(n, number(high+middle-math.Pi), b.fma(n, number(-middle), b.fma(n, number(-high), a)))
	z := b.times(r, r)
	return b.fma(b.times(b.polynomial(z, -0.16666667, 0.00833335, -0.00019842885, 2.7613144e-06, -2.5215403e-08), z), r, r)
}

// The low bit of a number that has been added to 1.5 * 2^23 says whether it is odd.
func (b *block) sin(x vec) vec {
	a := b.abs(x)
	turns := b.fma(a, number(1/math.Pi), number(0x1.8p23))
	sign := b.apply(opXor, b.shiftLeft(turns, 31), b.and(x, bits(signBit)))
	return b.apply(opXor, b.sineAfter(a, b.minus(turns, number(0x1.8p23))), sign)
}

func (b *block) cos(x vec) vec {
	a := b.abs(x)
	turns := b.plus(b.fma(a, number(1/math.Pi), number(0.5)), number(0x1.8p23))
	n := b.minus(b.minus(turns, number(0x1.8p23)), number(0.5))
	// Near 0 the sine is taken of an angle that has been rounded, and might miss 1 or pass it.
	result := b.clamp(b.apply(opXor, b.sineAfter(a, n), b.shiftLeft(turns, 31)), -1, 1)
	return b.choose(b.compare(a, less, number(0x1p-12)), number(1), result)
}

// atan is an odd polynomial up to 1, and π/2 - atan(1/x) beyond.
func (b *block) atan(x vec) vec {
	a := b.abs(x)
	isFar := b.compare(a, greater, number(1))
	t := b.choose(isFar, b.over(number(1), a), a)
	z := b.times(t, t)
	p := b.polynomial(z, -0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598)
	near := b.fma(b.times(p, z), t, t)
	return b.withSignOf(b.choose(isFar, b.minus(number(math.Pi/2), near), near), x)
}

// largestQuotient bounds what rem and mod take. Below it, the rounded quotient is at most 1 too large.
const largestQuotient = 0x1p22

func (b *block) rem(x, y vec) vec {
	a, divisor := b.abs(x), b.abs(y)
	r := b.fma(b.negate(b.apply(opFloor, b.over(a, divisor))), divisor, a)
	return b.withSignOf(b.plus(r, b.and(divisor, b.compare(r, less, number(0)))), x)
}

func (b *block) mod(x, y vec) vec {
	r := b.rem(x, y)
	r = b.chooseBySign(b.apply(opXor, r, y), b.plus(r, b.and(y, b.compare(r, notEqual, number(0)))), r)
	return b.withSignOf(b.abs(r), y)
}
