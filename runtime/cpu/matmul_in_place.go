package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A matMulInPlace is a product of f32 whose second operand comes with each run, and is used too little to repay packing:
// there are few rows, or the matrices are tiny.
type matMulInPlace struct {
	simd              *simd.Set
	a, b, out         tensor
	matrices          nest // over those three
	rows, depth, cols int
	epilogue          *boundEpilogue
	isTransposed      bool
}

// withInPlace returns a kernel that reads the second operand where it lies if the sizes call for that.
func (p *program) withInPlace(s *kernels.Step, packing kernel) kernel {
	if packedView(s).IsWeight() || s.Args[0].DType != dtype.F32 || s.Args[1].DType != dtype.F32 {
		return packing
	}
	last := s.Out.Rank() - 1
	epilogue := p.splitEpilogue(s, last, 0)
	return func(b *binder) {
		const fewRows, deepest, tiny = 4, 1 << 14, 64
		m := &matMulInPlace{simd: p.simd, a: b.resolve(s.Args[0]), b: b.resolve(s.Args[1]), out: b.resolveHead(s)}
		if last == 0 || len(m.b.Dims) != last+1 || m.b.Len() == 0 {
			packing(b)
			return
		}
		m.rows, m.depth, m.cols = m.out.Dims[last-1], m.a.Dims[last], m.out.Dims[last]
		m.matrices = newNest(array.Axes(last-1), m.a, m.b, m.out)
		switch isShared := m.matrices.step(1) == 0 && m.matrices.inner() > fewRows; {
		case m.cols == 1 && m.rows*m.depth > tiny && m.depth <= deepest && m.a.Strides[last-1] >= 0 && m.out.Strides[last-1] == 1:
			m.epilogue = b.bindEpilogue(epilogue, m.out, array.Axes(last))
			b.addThin(m.transposed())
		case isShared || m.depth > deepest:
			packing(b)
		case m.rows <= tiny && m.cols <= tiny && m.rows*m.depth*m.cols <= tiny:
			m.epilogue = b.bindEpilogue(epilogue, m.out, array.Axes(last))
			b.addRanges(m.matrices.count(), 2*float64(m.out.Len()*m.depth), m.runTiny)
		case m.rows <= fewRows && simd.ReadsInPlace(m.b.Strides[last-1], m.b.Strides[last]):
			m.epilogue = b.bindEpilogue(epilogue, m.out, array.Axes(last))
			b.addThin(m)
		default:
			packing(b)
		}
	}
}

// transposed returns the product with a column as that of a row with the first operand.
func (m *matMulInPlace) transposed() *matMulInPlace {
	last := len(m.out.Dims) - 1
	order := append(array.Axes(last-1), last, last-1)
	t := *m
	t.a, t.b, t.out = tensor{m.b.Permute(order), m.b.memory}, tensor{m.a.Permute(order), m.a.memory}, tensor{m.out.Permute(order), m.out.memory}
	t.matrices, t.rows, t.cols, t.isTransposed = newNest(array.Axes(last-1), t.a, t.b, t.out), 1, m.rows, true
	t.b.Strides[last-1] = 1 // even if the depth is 1
	return &t
}

// rowAndCol returns the strides of the last two axes.
func rowAndCol(t *tensor) (row, col int) {
	return t.Strides[len(t.Strides)-2], t.Strides[len(t.Strides)-1]
}

func (b *binder) addThin(m *matMulInPlace) {
	const mostTerms, mostCols = 1 << 20, 1 << 11
	b.needScratch(4 * m.rows * m.depth)
	cost := float64(m.matrices.count()) * float64(m.depth) * float64(m.cols) / 2
	cols := splitBy(m.cols, lineFloats, min(mostCols, mostTerms/m.depth), ceilDiv(b.chunksFor(cost), m.matrices.count()))
	aRow, aCol := rowAndCol(&m.a)
	bRow, bCol := rowAndCol(&m.b)
	outRow, _ := rowAndCol(&m.out)
	if m.rows == 1 {
		outRow = 0
	}
	b.addRanges(m.matrices.count()*cols.parts, cost, func(w *worker, first, end int) {
		for i := first; i < end; i++ {
			matrix := i / cols.parts
			col, endCol := cols.part(i % cols.parts)
			w.spend(m.depth * (endCol - col)) // reading the second operand is what takes the time
			from := elem.Grid{Data: w.bytes(&m.a.memory), Offset: m.matrices.at(0, matrix), Row: aRow, Col: aCol}
			elem.CopyGrid(4, elem.Grid{Data: w.scratch, Row: m.depth, Col: 1}, from, m.rows, m.depth)
			w.thin = simd.ThinProduct{
				A: elem.As[float32](w.scratch), Out: w.floats(&m.out.memory)[m.matrices.at(2, matrix)+col:], OutStride: outRow,
				B:    elem.Grid{Data: w.bytes(&m.b.memory), Offset: m.matrices.at(1, matrix) + col*bCol, Row: bRow, Col: bCol},
				Rows: m.rows, Depth: m.depth, Cols: endCol - col,
			}
			if m.simd.MultiplyThin(&w.thin); m.isTransposed {
				m.epilogue.runRest(w, matrix*m.cols+col, matrix*m.cols+endCol, 0, 1)
			} else {
				m.epilogue.runRest(w, matrix*m.rows, (matrix+1)*m.rows, col, endCol)
			}
		}
	})
}

// runTiny makes one element of many matrices at a time, so that its innermost loop is the long one.
func (m *matMulInPlace) runTiny(w *worker, first, end int) {
	const together = 64
	a, b, out := w.floats(&m.a.memory), w.floats(&m.b.memory), w.floats(&m.out.memory)
	aRow, _ := rowAndCol(&m.a)
	bRow, bCol := rowAndCol(&m.b)
	outRow, _ := rowAndCol(&m.out)
	steps := [...]int{m.matrices.step(0), m.matrices.step(1), m.matrices.step(2), bRow}
	var n int
	for ; first < end; first += n {
		n = min(together, m.matrices.runFrom(first, end))
		w.spend(n * m.rows * m.cols)
		aAt, bAt, outAt := m.matrices.at(0, first), m.matrices.at(1, first), m.matrices.at(2, first)
		for row := range m.rows {
			for col := range m.cols {
				dots(out, a, b, outAt+row*outRow+col, aAt+row*aRow, bAt+col*bCol, n, m.depth, &steps)
			}
		}
		m.epilogue.runRest(w, first*m.rows, (first+n)*m.rows, 0, m.cols)
	}
}

// dots stores n dot products. The steps are from one to the next in a, b and out, and from term to term in b.
func dots(out, a, b []float32, outAt, aAt, bAt, n, depth int, steps *[4]int) {
	for ; n > 0; n, aAt, bAt, outAt = n-1, aAt+steps[0], bAt+steps[1], outAt+steps[2] {
		var sum float32
		at := bAt
		for _, x := range a[aAt:][:depth] {
			sum, at = sum+x*b[at], at+steps[3]
		}
		out[outAt] = sum
	}
}
