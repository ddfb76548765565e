package cpu

import (
	"errors"
	"sort"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

var errPattern = backend.Fault(errors.New("a pointer or an index of a sparse matrix is out of range"))

// prepareSparseMatMul gives each chunk whole rows, so the sums do not depend on the number of threads.
func (p *program) prepareSparseMatMul(s *kernels.Step) kernel {
	multiply, size := p.simd.SparseProduct(s.Out.DType), s.Out.DType.Size()
	return func(b *binder) {
		args, out := b.resolveAll(s.Args), b.resolve(s.Out)
		batch, rows, width, count, height := out.Dims[0], out.Dims[1], out.Dims[2], args[1].Len(), args[3].Dims[1]
		// A few rows may hold most of the nonzeros, so what is shared out is rows and nonzeros together.
		work := rows + count
		b.addRanges(batch*work, float64(batch*work)*float64(8+width/2), func(w *worker, first, end int) {
			pointers := elem.As[int32](w.array(&args[0]).Bytes())
			rowAt := func(done int) int {
				return sort.Search(rows, func(row int) bool { return row+min(max(int(pointers[row]), 0), count) >= done })
			}
			for sample := first / work; sample*work < end; sample++ {
				row, endRow := rowAt(first-sample*work), rowAt(end-sample*work)
				w.sparse = simd.SparseProduct{
					Pointers: pointers[row : endRow+1], Columns: elem.As[int32](w.array(&args[1]).Bytes()),
					Nonzeros: w.array(&args[2]).Bytes()[sample*count*size:],
					X:        w.array(&args[3]).Bytes()[sample*height*width*size:], Height: height, Width: width,
					Out: w.array(&out).Bytes()[(sample*rows+row)*width*size:], Spend: w.spender,
				}
				if !multiply(&w.sparse) {
					w.fail(errPattern)
					return
				}
			}
		})
	}
}
