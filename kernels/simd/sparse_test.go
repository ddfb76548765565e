package simd

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// sparseProduct returns a random product whose rows have the given numbers of nonzeros.
func (f *fence) sparseProduct(lengths []int, height, width int) *SparseProduct {
	p := &SparseProduct{Pointers: elem.As[int32](f.bytes(len(lengths)+1, 4)), Height: height, Width: width}
	p.Pointers[0] = 0
	for i, n := range lengths {
		p.Pointers[i+1] = p.Pointers[i] + int32(n)
	}
	p.Columns = elem.As[int32](f.bytes(int(p.Pointers[len(lengths)]), 4))
	for j := range p.Columns {
		p.Columns[j] = f.random.Int32N(int32(height))
	}
	p.Nonzeros, p.X = elem.Bytes(f.floats(len(p.Columns))), elem.Bytes(f.floats(height*width))
	p.Out = elem.Bytes(f.floats(len(lengths) * width))
	return p
}

func checkSparseProduct(t *testing.T, s *Set, p *SparseProduct, tolerance float64) {
	t.Helper()
	want := make([]float32, len(p.Out)/4)
	for i := range want {
		sum, row := 0.0, i/p.Width
		for j := p.Pointers[row]; j < p.Pointers[row+1]; j++ {
			sum += float64(floats(p.Nonzeros)[j]) * float64(floats(p.X)[int(p.Columns[j])*p.Width+i%p.Width])
		}
		want[i] = float32(sum)
	}
	if !s.SparseProduct(dtype.F32)(p) {
		t.Fatalf("a good pattern was refused at width %d", p.Width)
	}
	expectClose(t, p.Width, floats(p.Out), want, tolerance)
}

func TestSparseProduct(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, gap := range placements() {
			for _, width := range []int{1, 2, 3, 4, 5, 7, 8, 9, 16, 31, 32, 63, 64, 65, 127, 130} {
				f.reset(gap)
				checkSparseProduct(t, s, f.sparseProduct([]int{0, 1, 20, 0, 3, 2}, 3, width), 1e-5)
			}
		}
		f.reset(-1)
		checkSparseProduct(t, s, f.sparseProduct([]int{0, 0}, 0, 5), 0)
		f.reset(-1)
		checkSparseProduct(t, s, f.sparseProduct([]int{2, 150}, 4, 4093), 1e-4) // a row that takes several calls
		f.reset(0)
	})
}

func TestSparseProductRefusesBadPatterns(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		multiply := s.SparseProduct(dtype.F32)
		for _, gap := range []int{-1, 0} {
			for _, width := range []int{3, 8, 64} {
				for _, bad := range []int32{-1, 25, math.MaxInt32, math.MinInt32} {
					for _, place := range []func(*SparseProduct) *int32{
						func(p *SparseProduct) *int32 { return &p.Columns[0] },
						func(p *SparseProduct) *int32 { return &p.Columns[23] },
						func(p *SparseProduct) *int32 { return &p.Pointers[0] },
						func(p *SparseProduct) *int32 { return &p.Pointers[2] },
					} {
						f.reset(gap)
						p := f.sparseProduct([]int{4, 20}, 25, width)
						if *place(p) = bad; multiply(p) {
							t.Fatalf("the pointers %v with the columns %v were accepted", p.Pointers, p.Columns)
						}
					}
				}
			}
		}
		f.reset(-1)
		p := f.sparseProduct([]int{1, 1}, 1, 8)
		p.X = p.X[:28:28]
		expectPanic(t, "a short dense operand", func() { multiply(p) })
	})
}
