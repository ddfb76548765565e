package simd

import (
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

func (f *fence) finish(cols, residual int) Finish {
	var finish Finish
	if f.random.IntN(2) == 0 {
		finish.Bias = elem.Bytes(f.floats(cols))
	}
	if residual > 0 && f.random.IntN(2) == 0 {
		finish.Residual = elem.Bytes(f.floats(residual))
	}
	finish.Clamp, finish.Lo, finish.Hi = f.random.IntN(2) == 0, -0.5, 0.75
	return finish
}

// product returns a random block whose operands are no larger than it needs.
func (f *fence) product(rows, cols, panel int) *Gemm {
	g := &Gemm{Cols: cols, CStride: cols + f.random.IntN(3), ResidualStride: cols + f.random.IntN(3), Accumulate: f.random.IntN(2) == 0}
	depth, reach := 0, 0
	for range 1 + f.random.IntN(3) {
		s := Segment{reach + f.random.IntN(3), f.random.IntN(11)}
		g.Segments, depth, reach = append(g.Segments, s), depth+s.Len, s.Offset+s.Len
	}
	for range rows {
		g.Rows = append(g.Rows, f.random.IntN(40))
	}
	g.PanelStride = (depth + f.random.IntN(2)) * panel
	aLen, bLen, cLen := slices.Max(g.Rows)+reach, (cols-1)/panel*g.PanelStride+depth*panel, (rows-1)*g.CStride+cols
	g.Repeats, g.AStep, g.BStep, g.CStep = f.random.IntN(2), 3, panel, cLen
	g.A, g.B = elem.Bytes(f.floats(aLen+g.Repeats*g.AStep)), elem.Bytes(f.floats(bLen+g.Repeats*g.BStep))
	g.C, g.Next = elem.Bytes(f.floats(cLen+g.Repeats*g.CStep)), make([]byte, 64*f.random.IntN(3))
	g.Finish = f.finish(cols, (rows-1)*g.ResidualStride+cols)
	if a := floats(g.A); len(a) > 0 && f.random.IntN(8) == 0 {
		a[f.random.IntN(len(a))] = nan
	}
	return g
}

func naiveProduct(g *Gemm, panel int) []float32 {
	c := slices.Clone(floats(g.C))
	for repeat := range g.Repeats + 1 {
		for row, start := range g.Rows {
			for col := range g.Cols {
				var sum float32
				at, k := repeat*g.CStep+row*g.CStride+col, 0
				for _, s := range g.Segments {
					for i := range s.Len {
						b := floats(g.B)[repeat*g.BStep+col/panel*g.PanelStride+k*panel+col%panel]
						sum, k = sum+floats(g.A)[repeat*g.AStep+start+s.Offset+i]*b, k+1
					}
				}
				if g.Accumulate {
					sum += c[at]
				}
				c[at] = g.Finish.apply(sum, col, row*g.ResidualStride+col)
			}
		}
	}
	return c
}

func TestGemm(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		p := s.Product(dtype.F32)
		for rows := 1; rows <= 17; rows++ {
			for cols := 1; cols <= 2*p.Cols+1 || rows == 1 && cols <= 2*p.OneRowCols+p.Panel+6; cols++ {
				for _, gap := range []int{-1, 0, 1 + (rows+cols)%15} {
					f.reset(gap)
					g := f.product(rows, cols, p.Panel)
					want := naiveProduct(g, p.Panel)
					s.Product(dtype.F32).Multiply(g)
					expectClose(t, []int{rows, cols, gap}, floats(g.C), want, 3e-6)
				}
			}
		}
	})
}

func TestPairGemm(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		p := s.PairProduct()
		for rows := 1; rows <= 13; rows++ {
			for cols := 1; cols <= 2*p.Cols+1 || rows == 1 && cols <= 2*p.OneRowCols+p.Panel+6; cols++ {
				f.reset(placements()[(rows+cols)%3])
				g := f.product(rows, cols, p.Panel)
				g.Finish = Finish{}
				if cols%5 == 0 { // the one pair of products whose sum does not fit
					elem.Fill(g.A, []byte{0, 0x80})
					elem.Fill(g.B, []byte{0, 0x80})
				}
				twin := *g
				twin.C = slices.Clone(g.C)
				s.PairProduct().Multiply(g)
				portablePairGemm(&twin)
				if !slices.Equal(g.C, twin.C) {
					t.Fatalf("%d rows by %d columns: got %v, want %v", rows, cols, elem.As[int32](g.C), elem.As[int32](twin.C))
				}
			}
		}
	})
}

func TestGemmRefusesShortOperands(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, _ *fence) {
		for name, shorten := range map[string]func(*Gemm){
			"A":        func(g *Gemm) { g.Rows[1]++ },
			"B":        func(g *Gemm) { g.B = g.B[4:] },
			"C":        func(g *Gemm) { g.C = g.C[4:] },
			"bias":     func(g *Gemm) { g.Finish.Bias = make([]byte, 4*15) },
			"residual": func(g *Gemm) { g.Finish.Residual = make([]byte, 4*31) },
		} {
			g := &Gemm{
				A: make([]byte, 4*6), Rows: []int{0, 3}, Segments: []Segment{{0, 3}}, B: make([]byte, 4*3*16), Cols: 16,
				C: make([]byte, 4*32), CStride: 16, ResidualStride: 16,
			}
			s.Product(dtype.F32).Multiply(g)
			shorten(g)
			expectPanic(t, "a short "+name, func() { s.Product(dtype.F32).Multiply(g) })
		}
	})
}

func TestTranspose(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for rows := 1; rows <= 34; rows++ {
			for _, cols := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 127, 128, 129, 131, 132, 261} {
				f.reset(placements()[(rows+cols)%3])
				src, got := f.floats((rows-1)*(cols+1)+cols), f.floats((cols-1)*(rows+2)+rows)
				want := slices.Clone(got)
				for i := range rows * cols {
					want[i%cols*(rows+2)+i/cols] = src[i/cols*(cols+1)+i%cols]
				}
				to, from := elem.Grid{Data: elem.Bytes(got), Row: 1, Col: rows + 2}, elem.Grid{Data: elem.Bytes(src), Row: cols + 1, Col: 1}
				s.CopyGrid(4, to, from, rows, cols)
				expectClose(t, []int{rows, cols}, got, want, 0)
			}
		}
	})
}
