package simd

import "github.com/kn/kn/internal/core/elem"

// LongRow is the most elements that an interruptible set takes at a time.
const LongRow = 1 << 16

// Interruptible returns a set that goes through a row in pieces, and tells spend the elements in each before it starts.
// spend may panic to abandon the row. The results are the same, and no assembly runs for long without pre-emption.
func (s *Set) Interruptible(spend func(elements int)) *Set {
	inPieces := func(n int, do func(start, end int)) {
		for start := 0; start < n; start += LongRow {
			end := min(start+LongRow, n)
			spend(end - start)
			do(start, end)
		}
	}
	extreme := func(of func([]float32) float32, combine func(x, y float32) float32) func([]float32) float32 {
		return func(x []float32) float32 {
			result := x[0]
			inPieces(len(x), func(start, end int) { result = combine(result, of(x[start:end])) })
			return result
		}
	}
	// Sums are always taken in short blocks.
	sum := func(of func([]float32, float32) float32) func([]float32, float32) float32 {
		return func(x []float32, p float32) float32 { spend(len(x)); return of(x, p) }
	}
	store := func(f func(dst, x []float32, p, q float32)) func(dst, x []float32, p, q float32) {
		return func(dst, x []float32, p, q float32) {
			inPieces(len(x), func(start, end int) { f(dst[start:], x[start:end], p, q) })
		}
	}
	interruptible, rows := *s, s.rows
	interruptible.rows = rowFuncs{
		min: extreme(rows.min, elem.Lesser), max: extreme(rows.max, elem.Larger), peak: extreme(rows.peak, elem.Larger),
		sum: sum(rows.sum), squares: sum(rows.squares), shift: store(rows.shift), scale: store(rows.scale),
		exp: func(dst, x []float32, p float32) float32 { spend(len(x)); return rows.exp(dst, x, p) },
		affine: func(dst, x, scale, bias []float32, p, q float32) {
			inPieces(len(x), func(start, end int) { rows.affine(dst[start:], x[start:end], scale[start:], bias[start:], p, q) })
		},
	}
	return &interruptible
}
