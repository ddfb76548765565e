//go:build amd64 || arm64

package simd

import "github.com/kn/kn/internal/core/elem"

// thinKernels are indexed by the rows of A that they take, less 1.
type thinKernels [2]func(*thinArgs)

// B is taken a block of its lines at a time, which stays in the nearest cache for all rows of A while the next arrives.
const thinBlockFloats = 1 << 10

// dotsAtOnce is the columns in a turn of the kernels for dot products.
const dotsAtOnce = 4

func (a *assembly) thinProduct(p *ThinProduct) {
	within(elem.Bytes(p.A), 0, times(p.Rows, p.Depth))
	within(p.B.Data, p.B.Offset, near(p.B.Offset)+times(p.Depth-1, p.B.Row)+times(p.Cols-1, p.B.Col)+1)
	within(elem.Bytes(p.Out), 0, times(p.Rows-1, p.OutStride)+near(p.Cols))
	p.args = thinArgs{aStride: 4 * p.Depth, outStride: 4 * p.OutStride, depth: p.Depth, cols: p.Cols}
	switch args := &p.args; {
	case p.B.Col == 1:
		for row := range p.Rows {
			clear(p.Out[row*p.OutStride:][:p.Cols])
		}
		block := max(8, thinBlockFloats/p.Cols)
		args.bStride, args.ahead = 4*p.B.Row, 4*p.B.Row*block
		for i := 0; i < p.Depth; i += block {
			args.depth = min(block, p.Depth-i)
			a.addWeightedRows.run(p, i, 0)
		}
	case p.Cols < dotsAtOnce:
		portableThinProduct(p)
	default:
		block := max(1, thinBlockFloats/dotsAtOnce/p.Depth) * dotsAtOnce
		args.bStride, args.ahead = 4*p.B.Col, 4*p.B.Col*block
		for col := 0; col < p.Cols; col += args.cols {
			col = min(col, p.Cols-dotsAtOnce) // the last turn steps back to be a whole one
			args.cols = min(block, (p.Cols-col)/dotsAtOnce*dotsAtOnce)
			a.dots.run(p, 0, col)
		}
	}
}

// run does all rows of A with the block of B that starts at the given row and column.
func (k *thinKernels) run(p *ThinProduct, i, col int) {
	p.args.b = &floats(p.B.Data)[p.B.Offset+i*p.B.Row+col*p.B.Col]
	for row := 0; row < p.Rows; row += len(k) {
		p.args.a, p.args.out = &p.A[row*p.Depth+i], &p.Out[row*p.OutStride+col]
		k[min(len(k), p.Rows-row)-1](&p.args)
	}
}
