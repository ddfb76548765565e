package alu

import (
	"math"
	"math/big"
)

func finite(values ...float64) bool {
	for _, x := range values {
		if x-x != 0 {
			return false
		}
	}
	return true
}

// excess returns the sign of a*b + c - r, computed exactly. Only r may be infinite.
func excess(a, b, c, r float64) float64 {
	if math.IsInf(r, 0) {
		return -r
	}
	exact := func(x float64) *big.Rat { return new(big.Rat).SetFloat64(x) }
	sum := exact(a)
	return float64(sum.Mul(sum, exact(b)).Add(sum, exact(c)).Cmp(exact(r)))
}

// fma rounds a*b + c once. The operands are values of the format.
func (f format) fma(a, b, c float64, mode rounding) uint64 {
	r, remainder := math.FMA(a, b, c), 0.0
	switch {
	case !finite(a, b, c):
	case f != double: // the product is exact, so Knuth's two-sum gives the error
		product := float64(a * b)
		fromC := r - product
		remainder = product - (r - fromC) + (c - fromC)
	case mode != nearest:
		remainder = excess(a, b, c, r)
	}
	if r == 0 && remainder == 0 && mode == down { // terms that cancel give -0 in this mode alone
		r = -math.FMA(-a, b, -c)
	}
	return f.round(r, remainder, mode)
}

func (f format) multiply(a, b float64, mode rounding) uint64 {
	r, remainder := float64(a*b), 0.0
	if f == double && mode != nearest && finite(a, b) {
		remainder = excess(a, b, 0, r)
	}
	return f.round(r, remainder, mode)
}

// In divide and sqrt, rounding to nearest through float64 is harmless: it has over twice a float32's digits.
func (f format) divide(a, b float64, mode rounding) uint64 {
	r, remainder := a/b, 0.0
	if mode != nearest && finite(a, b) && b != 0 {
		if remainder = -r; finite(r) {
			remainder = excess(-r, b, a, 0) * math.Copysign(1, b)
		}
	}
	return f.round(r, remainder, mode)
}

func (f format) sqrt(a float64, mode rounding) uint64 {
	r, remainder := math.Sqrt(a), 0.0
	if mode != nearest && finite(r) {
		remainder = excess(-r, r, a, 0)
	}
	return f.round(r, remainder, mode)
}

// fmaSingle is fma.rn.f32, where matrix products spend their time.
var fmaSingle Func = fmaThroughDouble

// fmaThroughDouble is the portable fmaSingle. Rounding through float64 can only go wrong on
// a result that lands halfway between two float32s, or is subnormal there.
func fmaThroughDouble(d, a, b, c *Row) {
	const belowSingle, halfway = 1<<29 - 1, 1 << 28
	const smallestNormal, infinity = (1023 - 126) << 53, 0x7ff << 53 // without the sign, shifted left once
	for i := range d {
		r := float64(f32(a[i]))*float64(f32(b[i])) + float64(f32(c[i]))
		bits := math.Float64bits(r)
		if bits&belowSingle == halfway || bits<<1-smallestNormal >= infinity-smallestNormal && r != 0 {
			d[i] = single.fma(single.value(a[i]), single.value(b[i]), single.value(c[i]), nearest)
			continue
		}
		d[i] = uint64(math.Float32bits(float32(r)))
	}
}
