package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/internal/core/elem"
)

// thinProduct returns a random product. The lines of B and of the result have gaps, which in B hold NaN.
func (f *fence) thinProduct(rows, depth, cols int, transposed bool) *ThinProduct {
	const gap = 3
	lines, length, b := depth, cols, elem.Grid{Row: cols + gap, Col: 1}
	if transposed {
		lines, length, b = cols, depth, elem.Grid{Row: 1, Col: depth + gap}
	}
	data := f.floats(lines*(length+gap) - gap)
	for i := length; i < len(data); i += length + gap {
		copy(data[i:], []float32{nan, nan, nan})
	}
	b.Data = elem.Bytes(data)
	return &ThinProduct{
		A: f.floats(rows * depth), B: b, Out: f.floats(rows*(cols+gap) - gap), OutStride: cols + gap, Rows: rows, Depth: depth, Cols: cols,
	}
}

func checkThinProduct(t *testing.T, s *Set, p *ThinProduct) {
	t.Helper()
	want, b := slices.Clone(p.Out), floats(p.B.Data)[p.B.Offset:]
	for row := range p.Rows {
		for col := range p.Cols {
			sum := 0.0
			for i, a := range p.A[row*p.Depth:][:p.Depth] {
				sum += float64(a) * float64(b[i*p.B.Row+col*p.B.Col])
			}
			want[row*p.OutStride+col] = float32(sum)
		}
	}
	s.MultiplyThin(p)
	expectClose(t, []int{p.Rows, p.Depth, p.Cols, p.B.Row, p.B.Col}, p.Out, want, 2e-5)
}

func TestThinProduct(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, gap := range []int{-1, 0, 3} {
			for _, length := range []int{1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 30, 64, 127, 255} {
				for _, size := range [][2]int{{1, 1}, {2, 3}, {1, 4}, {2, 9}, {3, 38}} {
					rows, lines := size[0], size[1]
					f.reset(gap)
					checkThinProduct(t, s, f.thinProduct(rows, lines, length, false))
					checkThinProduct(t, s, f.thinProduct(rows, length, lines, true))
				}
			}
		}
		f.reset(0)
	})
}

func TestThinProductKeepsNaNToItsRowAndColumn(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, transposed := range []bool{false, true} {
			f.reset(-1)
			p := f.thinProduct(3, 19, 21, transposed)
			b := floats(p.B.Data)
			p.A[0], p.A[19], p.A[2*19+18] = 0, nan, inf
			b[2*p.B.Col], b[18*p.B.Row+20*p.B.Col] = inf, nan
			checkThinProduct(t, s, p)
		}
	})
}

func TestThinProductOfARepeatedLine(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, b := range []elem.Grid{{Offset: 5, Row: 1}, {Offset: 5, Col: 1}} {
			f.reset(-1)
			p := f.thinProduct(2, 9, 9, false)
			p.B, p.B.Data = b, elem.Bytes(f.floats(5+9))
			checkThinProduct(t, s, p)
		}
	})
}

func TestThinProductChecksItsExtents(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for name, spoil := range map[string]func(*ThinProduct){
			"a short A":           func(p *ThinProduct) { p.A = slices.Clip(p.A[:len(p.A)-1]) },
			"a short result":      func(p *ThinProduct) { p.Out = slices.Clip(p.Out[:len(p.Out)-1]) },
			"a short B":           func(p *ThinProduct) { p.B.Offset = 1 },
			"an early B":          func(p *ThinProduct) { p.B.Offset = -1 },
			"no unit stride":      func(p *ThinProduct) { p.B.Row, p.B.Col = 2, 2 },
			"no depth":            func(p *ThinProduct) { p.Depth = 0 },
			"a stride that wraps": func(p *ThinProduct) { p.B.Row, p.B.Col = 1, math.MaxInt/2+1 },
		} {
			for _, transposed := range []bool{false, true} {
				f.reset(-1)
				p := f.thinProduct(2, 5, 5, transposed)
				spoil(p)
				expectPanic(t, name, func() { s.MultiplyThin(p) })
			}
		}
	})
}
