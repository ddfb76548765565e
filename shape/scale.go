package shape

import "math"

// Scale returns s * factor, rounded to a float32 and then down, as the length of a resized axis is: 90 scaled by 1.3
// is 116, and 10 scaled by 0.7 is 7. With a whole factor, or one over a power of two, there is no rounding to a float32.
func (s Size) Scale(factor float32) Size {
	// Those two stay polynomials and quotients, so that the halves of a U-Net can be proved to meet.
	f := float64(factor)
	isWhole := func(x float64) bool { return x == math.Trunc(x) && math.Abs(x) <= math.MaxInt32 }
	if isWhole(f) {
		return s.Mul(Fixed(int(f)))
	}
	if fraction, _ := math.Frexp(f); fraction == 0.5 && isWhole(1/f) {
		return s.Div(Fixed(int(1 / f)))
	}
	if n, fixed := s.Int(); fixed {
		return Fixed(scaleSaturating(n, factor))
	}
	return atomSize(atom{kind: scaled, a: s, b: Fixed(int(int32(math.Float32bits(factor))))})
}

func factorIn(bits Size) float32 { return math.Float32frombits(uint32(bits.constant)) }

func scaleSaturating(n int, factor float32) int {
	product := math.Floor(float64(float32(float32(n) * factor)))
	switch {
	case !saturated(n) && math.Abs(product) < math.MaxInt:
		return int(product)
	case product < 0:
		return -math.MaxInt
	}
	return math.MaxInt
}
