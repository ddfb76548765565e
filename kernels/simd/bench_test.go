package simd

import (
	"fmt"
	"testing"

	"github.com/kn/kn/dtype"
)

// BenchmarkPeak runs a product that stays in the first-level cache, which is as fast as the core can multiply.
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
