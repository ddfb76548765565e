package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// Processors differ in how their minimum and maximum treat NaN and the two zeros, and no kernel may show it.

func expectSame(t *testing.T, what any, got, want []float32) {
	t.Helper()
	for i, w := range want {
		if g := got[i]; math.Float32bits(g) != math.Float32bits(w) && (g == g || w == w) {
			t.Fatalf("%+v: element %d is %v, want %v", what, i, g, w)
		}
	}
}

func TestClampsKeepZerosAndNaN(t *testing.T) {
	minusZero, one := -1/inf, elem.Bytes([]float32{1})
	x := slices.Repeat(hardValues, 3)[:4*portablePanel+3]
	panels, ones := slices.Repeat(hardValues, 3), slices.Repeat(one, len(x))
	kernels := map[string]func(*Set, []byte, Finish){
		"loop": func(s *Set, dst []byte, f Finish) { s.Clamp(f.Lo, f.Hi)(dst, elem.Bytes(x), nil, nil) },
		"product": func(s *Set, dst []byte, f Finish) {
			s.Product(dtype.F32).Multiply(&Gemm{
				A: one, Rows: []int{0}, Segments: []Segment{{0, 1}}, B: elem.Bytes(panels), PanelStride: portablePanel,
				Cols: len(x), C: dst, Finish: f,
			})
		},
		"depthwise": func(s *Set, dst []byte, f Finish) {
			s.Window(dtype.F32)(&Window{
				In: elem.Bytes(x), Out: dst, Pixels: 1, Channels: len(x), Taps: []Tap{{}}, Weights: ones, Finish: f,
			})
		},
	}
	eachSet(t, func(t *testing.T, s *Set, _ *fence) {
		for name, kernel := range kernels {
			for _, lo := range []float32{-inf, -1, minusZero, 0, inf} {
				for _, hi := range []float32{-inf, minusZero, 0, 6, inf} {
					finish := Finish{Bias: make([]byte, 4*len(x)), Clamp: true, Lo: lo, Hi: hi}
					got, want := make([]byte, 4*len(x)), make([]byte, 4*len(x))
					kernel(s, got, finish)
					kernel(Portable, want, finish)
					expectSame(t, []any{name, lo, hi}, floats(got), floats(want))
				}
			}
		}
	})
}

func TestMaxPoolKeepsTheFirstZeroAndAnyNaN(t *testing.T) {
	var first, second, want []float32
	for _, x := range hardValues {
		for _, y := range hardValues {
			first, second, want = append(first, x), append(second, y), append(want, elem.Larger(x, y))
		}
	}
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		got := f.floats(len(want))
		s.Window(dtype.F32)(&Window{
			Kind: MaxPool, In: elem.Bytes(slices.Concat(first, second)), Out: elem.Bytes(got),
			Pixels: 1, Channels: len(want), Taps: []Tap{{In: 0}, {In: len(first)}},
		})
		expectSame(t, "the larger of two", got, want)
	})
}
