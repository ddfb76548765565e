package dtype

import (
	"math"
	"strconv"
)

// Float16 holds the bits of an IEEE 754 binary16 number.
type Float16 uint16

// BFloat16 holds the bits of a bfloat16 number: a float32 without its 16 lowest bits.
type BFloat16 uint16

// ToFloat16 returns the Float16 nearest to x, with ties to even.
func ToFloat16(x float64) Float16 { return Float16(narrow(x, 10)) }

// ToBFloat16 returns the BFloat16 nearest to x, with ties to even.
func ToBFloat16(x float64) BFloat16 { return BFloat16(narrow(x, 7)) }

// Float32 returns h exactly.
func (h Float16) Float32() float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case magnitude >= 0x7c00: // infinity or NaN
		return math.Float32frombits(sign | 0x7f800000 | magnitude<<13)
	case magnitude < 0x0400: // zero or subnormal
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	default:
		return math.Float32frombits(sign | (magnitude<<13 + (127-15)<<23))
	}
}

// Float32 returns h exactly.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

// String formats the number, not its bits.
func (h Float16) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', 5, 32) }

// String formats the number, not its bits.
func (h BFloat16) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', 4, 32) }

// narrow rounds x to a 16-bit format with the given number of fraction bits.
// It works from the float64, because passing through float32 would round twice.
func narrow(x float64, fractionBits int) uint16 {
	bits := math.Float64bits(x)
	sign := uint16(bits >> 48 & 0x8000)
	maxExponent := 1<<(15-fractionBits) - 1
	infinity := uint16(maxExponent << fractionBits)
	if math.IsNaN(x) {
		return sign | infinity | 1<<(fractionBits-1)
	}
	exponent := int(bits>>52&0x7ff) - 1023 + maxExponent/2
	if exponent >= maxExponent {
		return sign | infinity
	}
	dropped := 52 - fractionBits
	if exponent < 1 {
		dropped += 1 - exponent
		exponent = 1
	}
	if dropped > 53 {
		return sign
	}
	significand := bits&(1<<52-1) | 1<<52
	rounded := (significand + 1<<(dropped-1) - 1 + significand>>dropped&1) >> dropped
	// The leading bit, and any carry out of it, adds to the exponent.
	return sign | (uint16((exponent-1)<<fractionBits) + uint16(rounded))
}
