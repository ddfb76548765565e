package simd

import "github.com/kn/kn/internal/core/elem"

// ThinProduct is a float32 product of so few rows that packing B would cost more than it saves. B is read where it
// lies, and from memory only once.
type ThinProduct struct {
	A                 []float32 // dense and row-major
	B                 elem.Grid // see [ReadsInPlace]
	Out               []float32
	OutStride         int
	Rows, Depth, Cols int // each at least 1

	args thinArgs
}

// ReadsInPlace reports whether a matrix with these strides can be the B of a [ThinProduct].
func ReadsInPlace(row, col int) bool { return col == 1 && row >= 0 || row == 1 && col >= 0 }

// MultiplyThin stores A times B in Out.
func (s *Set) MultiplyThin(p *ThinProduct) {
	if min(p.Rows, p.Depth, p.Cols) < 1 || !ReadsInPlace(p.B.Row, p.B.Col) {
		panic("simd: a bad size or stride in a thin product")
	}
	s.thinProduct(p)
}

func portableThinProduct(p *ThinProduct) {
	b := floats(p.B.Data)[p.B.Offset:]
	for row := range p.Rows {
		a, out := p.A[row*p.Depth:][:p.Depth], p.Out[row*p.OutStride:][:p.Cols]
		if p.B.Col == 1 {
			clear(out)
			for i, weight := range a {
				for col, value := range b[i*p.B.Row:][:len(out)] {
					out[col] += weight * value
				}
			}
			continue
		}
		for col := range out {
			var sum float32
			for i, value := range b[col*p.B.Col:][:len(a)] {
				sum += a[i] * value
			}
			out[col] = sum
		}
	}
}
