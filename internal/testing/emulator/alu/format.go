package alu

import (
	"math"

	"github.com/kn/kn/internal/testing/emulator/syntax"
)

// format is a binary floating-point format. Its conversions are the emulator's own, so that they can judge kn's.
type format struct{ exponent, fraction int }

var (
	half   = format{5, 10}
	brain  = format{8, 7}
	single = format{8, 23}
	double = format{11, 52}
)

func formatOf(t syntax.Type) format {
	switch {
	case t.Class == syntax.BFloat:
		return brain
	case t.Width == 16:
		return half
	case t.Width == 32:
		return single
	}
	return double
}

func (f format) sign() uint64     { return 1 << (f.exponent + f.fraction) }
func (f format) nan() uint64      { return f.sign() - 1 }
func (f format) infinity() uint64 { return ones(f.exponent) << f.fraction }
func (f format) bias() int        { return 1<<(f.exponent-1) - 1 }

// flush turns a subnormal number into a zero of the same sign.
func (f format) flush(x uint64) uint64 {
	if x&f.infinity() == 0 {
		return x & f.sign()
	}
	return x
}

func f32(x uint64) float32 { return math.Float32frombits(uint32(x)) }

// bitsOf returns the bits of x, with the NaN that the hardware produces.
func bitsOf(x float32) uint64 {
	if x != x {
		return 0x7fffffff
	}
	return uint64(math.Float32bits(x))
}

func (f format) value(x uint64) float64 {
	switch f.fraction {
	case single.fraction:
		return float64(f32(x))
	case double.fraction:
		return math.Float64frombits(x)
	case brain.fraction:
		return float64(f32(x << 16))
	}
	magnitude := math.Float64frombits(x&0x7fff<<42 + (1023-15)<<52)
	switch x & 0x7c00 {
	case 0:
		magnitude = float64(x&0x3ff) * 0x1p-24
	case 0x7c00:
		magnitude = math.Float64frombits(0x7ff<<52 | x&0x3ff<<42)
	}
	return math.Float64frombits(math.Float64bits(magnitude) | x>>15<<63)
}

// Value returns the number that the low bits of x hold in the floating-point type t.
func Value(x uint64, t syntax.Type) float64 {
	if t.Class == syntax.TensorFloat {
		x &^= ones(13)
	}
	return formatOf(t).value(x)
}

// Nearest returns the bits of the number of type t that is nearest to x.
func Nearest(x float64, t syntax.Type) uint64 { return formatOf(t).round(x, 0, nearest) }

// rounding is the letter that names a rounding mode, as in .rn or .rzi.
type rounding byte

const (
	nearest    rounding = 'n'
	towardZero rounding = 'z'
	down       rounding = 'm'
	up         rounding = 'p'
)

// takeRounding returns the mode that the modifiers name, and whether they name one.
func takeRounding(m *Modifiers) (rounding, bool) {
	if name := m.Take("rn", "rz", "rm", "rp"); name != "" {
		return rounding(name[1]), true
	}
	return nearest, false
}

// round rounds an exact result once. That result is given as the nearest float64, x, and the sign of what remains.
func (f format) round(x, remainder float64, mode rounding) uint64 {
	if x != x {
		return f.nan()
	}
	if f == single && mode == nearest && remainder == 0 {
		return bitsOf(float32(x))
	}
	negative := math.Signbit(x)
	sign := f.sign() * uint64(bit(negative))
	away := mode == up && !negative || mode == down && negative
	// From here on, truncated is the magnitude rounded toward zero, and inexact says whether that lost anything.
	truncated, inexact := math.Float64bits(math.Abs(x)), remainder != 0
	if f == double && mode == nearest {
		return sign | truncated
	}
	if inexact && remainder < 0 != negative {
		truncated--
	}
	if f == double {
		return sign | (truncated + uint64(bit(inexact && away)))
	}
	if truncated == double.infinity() {
		return sign | f.infinity()
	}
	return sign | f.narrow(truncated|uint64(bit(inexact)), mode == nearest, away)
}

// narrow rounds the bits of a finite, positive float64.
func (f format) narrow(magnitude uint64, toNearest, away bool) uint64 {
	if magnitude == 0 {
		return 0
	}
	exponent := int(magnitude>>52) - double.bias() + f.bias()
	dropped := min(52-f.fraction+max(1-exponent, 0), 60)
	significand := magnitude&ones(52) | 1<<52
	result, rest := uint64(max(exponent-1, 0))<<f.fraction+significand>>dropped, significand&ones(dropped)
	if toNearest && rest+result&1 > 1<<(dropped-1) || away && rest != 0 {
		result++
	}
	if toNearest || away {
		return min(result, f.infinity())
	}
	return min(result, f.infinity()-1)
}
