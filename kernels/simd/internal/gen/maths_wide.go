package main

import "math"

// These formulas are for float64 in wide lanes. Their series are Taylor's, cut off after so many terms.

const (
	wideSignBit = 1 << 63
	// Adding wideRounder to a small number leaves the nearest integer, plus the exponent's bias, in the low bits.
	wideRounder = 0x1.8p52 + 1023

	expTerms, logTerms = 13, 11
)

func (b *block) wideAbs(x vec) vec { return b.and(x, wideBits(wideSignBit-1)) }

// series evaluates the sum of coefficient(i) * x^i.
func (b *block) series(x vec, terms int, coefficient func(i int) float64) vec {
	sum := wideNumber(coefficient(terms - 1))
	for i := terms - 2; i >= 0; i-- {
		sum = b.fma(sum, x, wideNumber(coefficient(i)))
	}
	return sum
}

// splitExp returns n and exp(r) - 1, where x is n*ln(2) + r.
func (b *block) splitExp(x vec, terms int) (n, rest vec) {
	const ln2High = 0x1.62e42fefa39efp-1
	n = b.apply(opRound, b.times(x, wideNumber(math.Log2E)))
	r := b.fma(n, wideNumber(ln2High-math.Ln2), b.fma(n, wideNumber(-ln2High), x))
	tail := b.series(r, terms-1, func(i int) float64 { return 1 / math.Gamma(float64(i+3)) })
	return n, b.fma(b.times(tail, r), r, r)
}

// powerOfTwo takes a whole number from -1022 to 1023.
func (b *block) powerOfTwo(n vec) vec { return b.shiftLeft(b.plus(n, wideNumber(wideRounder)), 52) }

func (b *block) wideClamp(x vec, lo, hi float64) vec {
	return b.atMost(b.atLeast(x, wideNumber(lo)), wideNumber(hi))
}

// wideExp scales in two steps, to reach subnormals and infinity.
func (b *block) wideExp(x vec) vec {
	n, rest := b.splitExp(b.wideClamp(x, -746, 710), expTerms)
	half := b.apply(opRound, b.times(n, wideNumber(0.5)))
	return b.times(b.times(b.plus(rest, wideNumber(1)), b.powerOfTwo(half)), b.powerOfTwo(b.minus(n, half)))
}

func (b *block) wideSigmoid(x vec) vec {
	e := b.wideExp(b.or(x, wideBits(wideSignBit)))
	return b.over(b.chooseBySign(x, e, wideNumber(1)), b.plus(e, wideNumber(1)))
}

// wideTanh is e/(e+2), where e = exp(2x) - 1.
func (b *block) wideTanh(x vec) vec {
	n, rest := b.splitExp(b.times(b.atMost(b.wideAbs(x), wideNumber(20)), wideNumber(2)), expTerms)
	scale := b.powerOfTwo(n)
	e := b.fma(scale, rest, b.minus(scale, wideNumber(1)))
	return b.or(b.over(e, b.plus(e, wideNumber(2))), b.and(x, wideBits(wideSignBit)))
}

// logOfNormal splits a positive x into 2^n * (1+f), and takes log(1+f) as 2*atanh(s), where s = f/(2+f).
func (b *block) logOfNormal(x vec, terms int) vec {
	const fraction = 1<<52 - 1
	least := math.Float64bits(math.Sqrt2 / 2)
	shifted := b.apply(opAddIntegers, x, wideBits(math.Float64bits(1)-least))
	n := b.minus(b.or(b.shiftRight(shifted, 52), wideNumber(0x1p52)), wideNumber(0x1p52+1023))
	f := b.minus(b.apply(opAddIntegers, b.and(shifted, wideBits(fraction)), wideBits(least)), wideNumber(1))
	s := b.over(f, b.plus(f, wideNumber(2)))
	z := b.times(s, s)
	tail := b.series(z, terms-1, func(i int) float64 { return 2 / float64(2*i+3) })
	return b.fma(n, wideNumber(math.Ln2), b.fma(s, b.fms(tail, z, f), f)) // since 2s = f - s*f
}

func (b *block) wideLog(x vec) vec {
	tiny := b.compare(x, less, wideNumber(0x1p-1022))
	result := b.logOfNormal(b.choose(tiny, b.times(x, wideNumber(0x1p54)), x), logTerms)
	result = b.minus(result, b.and(tiny, wideNumber(54*math.Ln2)))
	result = b.choose(b.compare(x, equal, wideNumber(0)), wideNumber(math.Inf(-1)), result)
	result = b.choose(b.compare(x, less, wideNumber(math.Inf(1))), result, x) // infinity and NaN stay
	return b.or(result, b.compare(x, less, wideNumber(0)))
}

// pow takes finite float32s. It works in float64 and rounds once, so that a result such as 10² is exact.
func (b *block) pow(x, y vec) vec {
	const fewerExpTerms, fewerLogTerms = 9, 7
	magnitude := b.target.narrow(b, b.onHalves(func(b *block, x []vec) vec {
		log := b.choose(b.compare(x[0], equal, wideNumber(0)), wideNumber(-1e200), b.logOfNormal(x[0], fewerLogTerms))
		n, rest := b.splitExp(b.wideClamp(b.times(log, x[1]), -200, 200), fewerExpTerms)
		return b.times(b.plus(rest, wideNumber(1)), b.powerOfTwo(n))
	}, b.target.widen(b, b.abs(x), asFloats), b.target.widen(b, y, asFloats)), asFloats)
	half, isWhole := b.times(y, number(0.5)), b.compare(b.apply(opFloor, y), equal, y)
	isOdd := b.and(isWhole, b.compare(b.apply(opFloor, half), notEqual, half))
	hasNoRoot := b.and(b.compare(x, less, number(0)), b.not(isWhole))
	return b.or(b.withSignOf(magnitude, b.and(x, isOdd)), hasNoRoot)
}
