package simd

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// SparseProduct is some rows of a matrix in CSR form, times a dense matrix.
type SparseProduct struct {
	Pointers      []int32 // where each row starts among Columns and Nonzeros, and then where the last one ends
	Columns       []int32
	Nonzeros      []byte
	X, Out        []byte // both dense and row-major
	Height, Width int    // of X; Width is at least 1
	// Spend, unless nil, is told of the work before it is done. It may panic to abandon the product.
	Spend func(elements int)

	args sparseArgs
}

// SparseProduct returns the kernel for f32 or f64. The pattern is data, so the kernel does not panic over it:
// it stops and returns false at a pointer or a column that is out of range.
func (s *Set) SparseProduct(t dtype.Type) func(*SparseProduct) bool {
	if t == dtype.F64 {
		return portableSparseProduct[float64]
	}
	return s.sparseProduct
}

// spend counts each nonzero as one element, for its cache miss, and more if the rows of X are long.
func (p *SparseProduct) spend(nonzeros int) {
	const lineFloats = 16
	if p.Spend != nil {
		p.Spend(nonzeros * (1 + p.Width/lineFloats))
	}
}

// row returns the range of a row's nonzeros, and whether they all exist.
func (p *SparseProduct) row(i int) (start, end int, ok bool) {
	start, end = int(p.Pointers[i]), int(p.Pointers[i+1])
	return start, end, 0 <= start && start <= end && end <= len(p.Columns)
}

func portableSparseProduct[T float32 | float64](p *SparseProduct) bool {
	nonzeros, x := elem.As[T](p.Nonzeros), elem.As[T](p.X)
	for i := range len(p.Pointers) - 1 {
		start, end, ok := p.row(i)
		if !ok {
			return false
		}
		out := elem.As[T](p.Out)[i*p.Width:][:p.Width]
		clear(out)
		for j := start; j < end; j++ {
			column, nonzero := int(p.Columns[j]), nonzeros[j]
			if column < 0 || column >= p.Height {
				return false
			}
			p.spend(1)
			for c, value := range x[column*p.Width:][:len(out)] {
				out[c] += nonzero * value
			}
		}
	}
	return true
}
