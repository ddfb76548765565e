// Package fft has the fast Fourier transform of the CPU runtime, for any length. It never allocates while it transforms.
//
// Long work is reported to a function spend, in elements, which may panic to abandon it.
// It is not API; see package kernels.
package fft

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"
)

// A Plan says how one length is transformed. One with a large prime factor becomes a convolution of a longer, smooth
// length, as Bluestein found.
type Plan struct {
	Length  int
	smooth  int
	radices []int
}

const (
	largestRadix = 31
	piece        = 1 << 14
)

// New returns the plan for a length of at least 1.
func New(length int) Plan {
	if radices, isSmooth := factor(length); isSmooth {
		return Plan{length, length, radices}
	}
	smooth := math.MaxInt
	for _, odd := range []int{1, 3, 5} {
		smooth = min(smooth, odd<<bits.Len(uint((2*length-2)/odd)))
	}
	radices, _ := factor(smooth)
	return Plan{length, smooth, radices}
}

func factor(n int) (radices []int, isSmooth bool) {
	for ; n%4 == 0; n /= 4 {
		radices = append(radices, 4)
	}
	for radix := 2; radix <= largestRadix; radix++ {
		for ; n%radix == 0; n /= radix {
			radices = append(radices, radix)
		}
	}
	return radices, n == 1
}

func (p *Plan) convolves() bool { return p.smooth != p.Length }

// Scratch returns how many elements the signal's memory must have.
func (p *Plan) Scratch() int { return 2 * p.smooth }

// Tables returns how many elements [Plan.Fill] makes: the roots, and for a convolution the chirp and its transform.
func (p *Plan) Tables() int {
	if p.convolves() {
		return 2*p.smooth + p.Length
	}
	return p.smooth
}

// Roots stores the first powers of exp(-2πi/n). Those on an axis are exact.
func Roots(roots []complex128, n int, spend func(int)) {
	for i := range roots {
		roots[i] = root(uint64(i), uint64(n))
		spend(1)
	}
}

func root(i, n uint64) complex128 {
	sin, cos := math.Sincos(math.Pi / 2 * float64(4*i%n) / float64(n))
	return [...]complex128{complex(cos, -sin), complex(-sin, -cos), complex(-cos, sin), complex(sin, cos)}[4*i/n]
}

// Fill makes the tables.
func (p *Plan) Fill(tables, scratch []complex128, spend func(int)) {
	if Roots(tables[:p.smooth], p.smooth, spend); !p.convolves() {
		return
	}
	chirp, period := tables[2*p.smooth:][:p.Length], uint64(2*p.Length)
	clear(scratch[:p.smooth])
	for i := range chirp {
		high, low := bits.Mul64(uint64(i), uint64(i))
		chirp[i] = root(bits.Rem64(high, low, period), period)
		scratch[i] = cmplx.Conj(chirp[i]) / complex(float64(p.smooth), 0)
		scratch[(p.smooth-i)%p.smooth] = scratch[i]
		spend(1)
	}
	copy(tables[p.smooth:], p.passes(tables, scratch[:p.smooth], scratch[p.smooth:], spend))
}

// Transform takes a signal at the start of the scratch, and returns its transform, which lies in there too.
func (p *Plan) Transform(tables, scratch []complex128, spend func(int)) []complex128 {
	x, spare := scratch[:p.smooth], scratch[p.smooth:][:p.smooth]
	if !p.convolves() {
		return p.passes(tables, x, spare, spend)
	}
	chirp := tables[2*p.smooth:][:p.Length]
	multiply(x, chirp, spend)
	clear(x[p.Length:])
	if y := p.passes(tables, x, spare, spend); &y[0] != &x[0] {
		x, spare = y, x
	}
	// The way back is the same transform, read backwards.
	multiply(x, tables[p.smooth:][:p.smooth], spend)
	x = p.passes(tables, x, spare, spend)
	slices.Reverse(x[1:])
	multiply(x, chirp, spend)
	return x[:p.Length]
}

func multiply(x, factors []complex128, spend func(int)) {
	for i, factor := range factors {
		if x[i] *= factor; i%piece == 0 {
			spend(min(piece, len(factors)))
		}
	}
}

// Unhalve returns one frequency of a real signal. z is the transform of its pairs of samples, each taken as one complex
// number, and the roots are for the signal's own length.
func Unhalve(z, roots []complex128, bin int) complex128 {
	half := 0.5
	if bin >= len(z) {
		bin, half = bin-len(z), -0.5
	}
	a, b := z[bin], cmplx.Conj(z[0])
	if bin > 0 {
		b = cmplx.Conj(z[len(z)-bin])
	}
	return scaled(a+b, 0.5) + scaled(turned(a-b)*roots[bin], half)
}

func scaled(z complex128, by float64) complex128 { return complex(real(z)*by, imag(z)*by) }

// turned returns z times -i.
func turned(z complex128) complex128 { return complex(imag(z), -real(z)) }
