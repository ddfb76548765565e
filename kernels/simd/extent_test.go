package simd

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// Each extent here wraps round to a small number if it is worked out carelessly.
func TestExtentsThatOverflowAreRefused(t *testing.T) {
	const quarter = math.MaxInt/2 + 1 // four of these make 0
	const fifth = math.MaxUint/5 + 1  // five make 4
	memory := func() []byte { return make([]byte, 4096) }
	gemm := func(spoil func(*Gemm)) func(*Set) {
		g := &Gemm{A: memory(), B: memory(), C: memory(), Rows: make([]int, 5), Segments: []Segment{{0, 1}}, Cols: 1}
		spoil(g)
		return func(s *Set) { s.Product(dtype.F32).Multiply(g) }
	}
	window := func(spoil func(*Window)) func(*Set) {
		w := &Window{Kind: SumPool, In: memory(), Out: memory(), Pixels: 5, Channels: 1, Taps: []Tap{{}}}
		spoil(w)
		return func(s *Set) { s.Window(dtype.F32)(w) }
	}
	tile := func(spoil func(*WinogradTile)) func(*Set) {
		t := &WinogradTile{Image: floats(memory()), Points: floats(memory()), Bottom: 5, Right: 5, Channels: WinogradChannels}
		spoil(t)
		return func(s *Set) { s.WinogradInput(t, floats(memory())) }
	}
	eachSet(t, func(t *testing.T, s *Set, _ *fence) {
		gemm(func(*Gemm) {})(s)
		window(func(*Window) {})(s)
		tile(func(*WinogradTile) {})(s)
		for name, call := range map[string]func(*Set){
			"a row":            gemm(func(g *Gemm) { g.Rows[0] = math.MaxInt }),
			"a segment":        gemm(func(g *Gemm) { g.Segments[0].Offset = math.MaxInt }),
			"the result":       gemm(func(g *Gemm) { g.CStride = quarter }),
			"the panels":       gemm(func(g *Gemm) { g.Cols, g.PanelStride = 5*portablePanel, quarter }),
			"the repeats":      gemm(func(g *Gemm) { g.Repeats, g.AStep = 4, quarter }),
			"the residual":     gemm(func(g *Gemm) { g.Finish.Residual, g.ResidualStride = memory(), quarter }),
			"a window's input": window(func(w *Window) { w.InStep = -quarter }),
			"a window's out":   window(func(w *Window) { w.OutStep = quarter }),
			"a tap":            window(func(w *Window) { w.Taps[0].In = math.MaxInt }),
			"a tile":           tile(func(t *WinogradTile) { t.RowStride = quarter }),
			"a filter": func(s *Set) {
				s.WinogradFilter(floats(memory()), floats(memory()), 1, WinogradChannels, fifth)
			},
			"a transpose": func(s *Set) {
				s.CopyGrid(4, elem.Grid{Data: memory(), Row: 1, Col: quarter}, elem.Grid{Data: memory(), Row: 8, Col: 1}, 8, 5)
			},
			"a sparse product": func(s *Set) {
				s.SparseProduct(dtype.F32)(&SparseProduct{
					Pointers: []int32{0, 1}, Columns: []int32{1 << 20}, Nonzeros: memory(), X: memory(), Out: memory(),
					Height: quarter, Width: 4,
				})
			},
		} {
			expectPanic(t, name, func() { call(s) })
		}
	})
}
