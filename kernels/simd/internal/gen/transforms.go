package main

import "github.com/kn/kn/kernels/simd/internal/winograd"

// These are Winograd's transforms, for every target.

const (
	pointA, pointB = winograd.A, winograd.B
	patch          = 6 // the side of an input tile
	tile           = 4 // the side of an output tile
)

// The input kernel also finds the peak of each witness, and then that of the whole patch.
const witnesses = winograd.Witnesses

// higher compares the bits of two magnitudes, by which a NaN is the highest.
func (b *block) higher(x, y vec) vec { return b.apply(opLargerUnsigned, x, y) }

// peakOf returns the largest magnitude.
func (b *block) peakOf(x []vec) vec {
	if len(x) == 1 {
		return b.abs(x[0])
	}
	return b.higher(b.peakOf(x[:len(x)/2]), b.peakOf(x[len(x)/2:]))
}

// transformInput is winograd.Input, with the sums that each pair of points shares.
func (b *block) transformInput(d []vec) []vec {
	end := func(d []vec) vec {
		return b.fma(d[0], number(pointA*pointA*pointB*pointB), b.fma(d[2], number(-pointA*pointA-pointB*pointB), d[4]))
	}
	results := []vec{end(d)}
	for _, points := range [][2]float32{{pointA, pointB}, {pointB, pointA}} {
		square := number(-points[1] * points[1])
		even, odd := b.fma(d[2], square, d[4]), b.fma(d[1], square, d[3])
		results = append(results, b.fma(odd, number(points[0]), even), b.fma(odd, number(-points[0]), even))
	}
	return append(results, end(d[1:]))
}

// transformOutput is winograd.Output.
func (b *block) transformOutput(m []vec) []vec {
	sumA, differenceA, sumB, differenceB := b.plus(m[1], m[2]), b.minus(m[1], m[2]), b.plus(m[3], m[4]), b.minus(m[3], m[4])
	mix := func(row int, x, y, rest vec) vec {
		ofA, ofB := number(winograd.Output[row][1]), number(winograd.Output[row][3])
		if rest == nil {
			return b.fma(y, ofB, b.times(x, ofA))
		}
		return b.fma(y, ofB, b.fma(x, ofA, rest))
	}
	return []vec{
		mix(0, sumA, sumB, b.times(m[0], number(winograd.ScaleZero))), mix(1, differenceA, differenceB, nil),
		mix(2, sumA, sumB, nil), mix(3, differenceA, differenceB, m[5]),
	}
}

// A filter kernel makes the six points of one column from n floats of each tap. Along a row of taps it either takes
// the one at src, or mixes all three at the given point.
const filterSignature = "(dst, src *float32, tapBytes, pointBytes, n int, point float32)"

// transformFilter is winograd.Filter. It evaluates each row of the 9 taps at across, or if that is nil takes its first.
func (b *block) transformFilter(across vec, factor func(float32) vec, tap func(i int) vec, store func(x vec, row int)) {
	var g [3]vec
	for row := range g {
		if g[row] = tap(3 * row); across != nil {
			g[row] = b.fma(b.fma(tap(3*row+2), across, tap(3*row+1)), across, g[row])
		}
	}
	store(g[0], 0)
	store(g[2], patch-1)
	for pair, point := range []float32{pointA, pointB} {
		even := b.fma(g[2], factor(point*point), g[0])
		store(b.fma(g[1], factor(point), even), 1+2*pair)
		store(b.fma(g[1], factor(-point), even), 2+2*pair)
	}
}
