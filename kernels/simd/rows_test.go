package simd

import (
	"math"
	"slices"
	"testing"
)

func eachRow(t *testing.T, test func(s *Set, f *fence, x []float32)) {
	eachSet(t, func(_ *testing.T, s *Set, f *fence) {
		for n := 1; n < 72; n++ {
			for _, gap := range placements() {
				f.reset(gap)
				test(s, f, f.floats(n))
			}
		}
		f.reset(-1)
		test(s, f, f.floats(2*sumBlock+5))
		f.reset(0)
	})
}

func sum(x []float32, f func(float64) float64) (total float64) {
	for _, v := range x {
		total += f(float64(v))
	}
	return total
}

func mapped(x []float32, f func(i int, v float64) float64) []float32 {
	y := make([]float32, len(x))
	for i, v := range x {
		y[i] = float32(f(i, float64(v)))
	}
	return y
}

func identity(v float64) float64 { return v }

func TestRowReductions(t *testing.T) {
	eachRow(t, func(s *Set, f *fence, x []float32) {
		expectClose(t, len(x), []float32{float32(s.Sum(x))}, []float32{float32(sum(x, identity))}, 1e-6*math.Sqrt(float64(len(x))))
		// All of one sign, so that a lane which is not part of the row would show.
		for _, shift := range []float64{2, -2} {
			copy(x, mapped(f.floats(len(x)), func(_ int, v float64) float64 { return v + shift }))
			expectClose(t, len(x), []float32{s.Min(x), s.Max(x)}, []float32{slices.Min(x), slices.Max(x)}, 0)
		}
		x[f.random.IntN(len(x))] = nan
		expectClose(t, len(x), []float32{s.Min(x), s.Max(x), float32(s.Sum(x))}, []float32{nan, nan, nan}, 0)
	})
}

func TestSoftmax(t *testing.T) {
	eachRow(t, func(s *Set, f *fence, x []float32) {
		copy(x, mapped(x, func(_ int, v float64) float64 { return 4*v - 200 }))
		if len(x) > 1 {
			x[f.random.IntN(len(x))] = -inf
		}
		got, total := f.floats(len(x)), sum(x, math.Exp)
		s.Softmax(got, x)
		expectClose(t, len(x), got, mapped(x, func(_ int, v float64) float64 { return math.Exp(v) / total }), 3e-7)
		s.LogSoftmax(got, x)
		expectClose(t, len(x), got, mapped(x, func(_ int, v float64) float64 { return v - math.Log(total) }), 3e-6)
		for _, poison := range []float32{nan, inf} {
			x[len(x)/2] = poison
			s.Softmax(got, x)
			expectClose(t, poison, got, slices.Repeat([]float32{nan}, len(x)), 0)
		}
	})
}

func TestExponentialsAccuracy(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, _ *fence) {
		x := make([]float32, 100_000)
		for i := range x {
			x[i] = -float32(i) / 1000
		}
		got := make([]float32, len(x))
		s.Exponentials(got, x)
		for i, v := range x {
			if e := (accuracy{absolute: 1.2e-38}).excess(got[i], math.Exp(float64(v))); e > 3-float64(v)/4 {
				t.Fatalf("exp(%v) is %v, off by %.1f ULP", v, got[i], e)
			}
		}
	})
}

func TestNormalize(t *testing.T) {
	const epsilon = 0.01
	eachRow(t, func(s *Set, f *fence, x []float32) {
		n := float64(len(x))
		got, scale, bias := f.floats(len(x)), f.floats(len(x)), f.floats(len(x))
		mean := sum(x, identity) / n
		deviation := math.Sqrt(sum(x, func(v float64) float64 { return (v - mean) * (v - mean) })/n + epsilon)
		s.Normalize(got, x, scale, bias, true, epsilon)
		expectClose(t, n, got, mapped(x, func(i int, v float64) float64 { return (v-mean)/deviation*float64(scale[i]) + float64(bias[i]) }), 2e-6)
		rms := math.Sqrt(sum(x, func(v float64) float64 { return v * v })/n + epsilon)
		s.Normalize(got, x, nil, nil, false, epsilon)
		expectClose(t, n, got, mapped(x, func(_ int, v float64) float64 { return v / rms }), 2e-6)
	})
}
