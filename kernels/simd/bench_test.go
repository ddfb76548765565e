package simd

import (
	"fmt"
	"testing"

	"github.com/kn/kn/dtype"
)

// BenchmarkPeak runs a product that stays in the first-level cache, which is as fast as the core can multiply.
func reportOperations(b *testing.B, terms int) {
	b.ReportMetric(2*float64(terms)*float64(b.N)/b.Elapsed().Seconds()/1e9, "GOP/s")
}

// BenchmarkByteProduct stays in the cache, and so shows each kernel's peak.
func BenchmarkByteProduct(b *testing.B) {
	const rows, depth = 96, 512
	for i, p := range Available()[0].ByteProducts() {
		b.Run(fmt.Sprint(i), func(b *testing.B) {
			g := &ByteGemm{A: make([]byte, 2*rows*depth), Sums: make([]int32, rows*p.Cols), Offsets: make([]int32, p.Cols), Stride: p.Cols}
			for row := range rows {
				g.Rows = append(g.Rows, row*(depth+64))
			}
			for step := 0; step < depth; step += p.Step {
				g.Steps = append(g.Steps, step)
			}
			g.Panels = []BytePanel{p.Pack(nil, make([]int16, depth*p.Cols), p.Cols)}
			for b.Loop() {
				p.Multiply(g)
			}
			reportOperations(b, rows*depth*p.Cols)
		})
	}
}

func BenchmarkBlockProduct(b *testing.B) {
	const units = 32
	s := Available()[0]
	for _, width := range []int{4, 8} {
		for _, rows := range []int{1, s.TileRows(99)} {
			b.Run(fmt.Sprint(width, "bits/", rows, "rows"), func(b *testing.B) {
				g := &BlockGemm{
					Units: make([]Unit, units*rows), Rows: rows, Codes: make([]byte, units*UnitDepth*CodeCols), Bits: width, Panels: 1, Blocks: units, UnitsInBlock: 1,
					Scales: make([]PanelRow, units), Zeros: make([]PanelRow, 1), Out: make([]float32, rows*CodeCols), OutStride: CodeCols,
				}
				for b.Loop() {
					s.MultiplyBlocks(g)
				}
				reportOperations(b, rows*units*UnitDepth*CodeCols)
			})
		}
	}
}

func BenchmarkPeak(b *testing.B) {
	const rows, depth = 96, 96
	for _, s := range Available() {
		for name, p := range map[string]Product{"f32": s.Product(dtype.F32), "pairs": s.PairProduct()} {
			g := &Gemm{
				A: make([]byte, 4*depth), Rows: make([]int, rows), Segments: []Segment{{0, depth}},
				B: make([]byte, 4*depth*p.Cols), PanelStride: depth * p.Panel, Cols: p.Cols, C: make([]byte, 4*p.Cols),
			}
			b.Run(s.Name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					p.Multiply(g)
				}
				b.ReportMetric(float64(2*rows*depth*p.Cols*p.DepthGroup*b.N)/float64(b.Elapsed().Nanoseconds()), "Gop/s")
			})
		}
	}
}

func BenchmarkLoops(b *testing.B) {
	const n = 512
	s := Available()[0]
	for _, c := range loopCases() {
		b.Run(fmt.Sprintf("%s%v", c.name, c.args), func(b *testing.B) {
			loop, result := c.make(s), make([]byte, n*c.result.Size())
			var args [3][]byte
			for i, t := range c.args {
				args[i] = make([]byte, n*t.Size())
			}
			for b.Loop() {
				loop(result, args[0], args[1], args[2])
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/n, "ns/element")
		})
	}
}
