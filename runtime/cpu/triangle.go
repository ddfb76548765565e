package cpu

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

func prepareTriangle(op ir.Triangle, s *kernels.Step) kernel {
	return func(b *binder) {
		x, diagonal, out := b.resolve(s.Args[0]), b.resolve(s.Args[1]), b.resolve(s.Out)
		rows, cols, width := x.Dims[len(x.Dims)-2], x.Dims[len(x.Dims)-1], x.DType.Size()
		pieces := splitBy(cols, 1, lookEvery, 1)
		b.addRanges(x.Len()/cols*pieces.parts, float64(x.Len())/4, func(w *worker, first, end int) {
			from, to := w.array(&x).Bytes(), w.array(&out).Bytes()
			k := int(min(max(elem.As[int64](w.array(&diagonal).Bytes())[0], -int64(rows)), int64(cols)))
			for i := first; i < end; i++ {
				line := i / pieces.parts
				col, endCol := pieces.part(i - line*pieces.parts)
				w.spend(endCol - col)
				at := func(col int) int { return (line*cols + col) * width }
				if edge := min(max(line%rows+k+asInt(!op.Upper), col), endCol); op.Upper {
					clear(to[at(col):at(edge)])
					copy(to[at(edge):at(endCol)], from[at(edge):])
				} else {
					copy(to[at(col):at(edge)], from[at(col):])
					clear(to[at(edge):at(endCol)])
				}
			}
		})
	}
}
