package cpu

import (
	"fmt"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

func (p *program) prepareMatMul(s *kernels.Step) kernel {
	last := s.Out.Rank() - 1
	rowAxes := array.Axes(last)
	packed := packedView(s)
	kernel := p.productKernel(s)
	weights := p.prepareWeights(packed, kernel.pairing(packed.Rank()-2), matrixPacking{p.simd, kernel.Geometry})
	epilogue := p.splitEpilogue(s, last, biasFinish|residualFinish|clampFinish)
	return func(b *binder) {
		a, out := b.paired(b.resolve(s.Args[0]), kernel.pairing(last)), b.resolveHead(s)
		outRows := newNest(rowAxes, out)
		product := &product{
			productKernel: kernel, in: a.memory, rowStarts: newNest(rowAxes, a), segments: []simd.Segment{{Len: a.Dims[last]}},
			weights: weights(b), out: out, outStride: outRows.step(0),
			batches: 1, rows: outRows.count(), groups: 1, cols: out.Dims[last],
			epilogue: b.bindEpilogue(epilogue, out, rowAxes),
		}
		if batch := b.Sizes.Ints(packed.Shape[:packed.Rank()-2]); array.Count(batch) > 1 {
			numbers := tensor{Array: array.Over(out.DType, nil, batch...).Broadcast(out.Dims[:last-1])}
			matrices := newNest(rowAxes[:last-1], numbers)
			product.batches, product.rows = matrices.count(), out.Dims[last-1]
			product.matrixOf = func(batch int) int { return matrices.at(0, batch) }
		}
		b.addProduct(product)
	}
}

// matrixPacking packs each matrix of [batch..., depth, cols] as panels. A piece is a stretch of one panel.
type matrixPacking struct {
	simd *simd.Set
	simd.Geometry
}

// pieceDepth keeps a piece short enough not to delay a cancellation.
const pieceDepth = 1 << 14

func (m matrixPacking) String() string { return fmt.Sprint("matrix in panels of ", m.Panel) }

func (m matrixPacking) measure(src array.Array) (bytes, pieces int) {
	last := len(src.Dims) - 1
	panels := array.Count(src.Dims[:last-1]) * m.Panels(src.Dims[last])
	bytes = ir.Must(array.ByteSize(src.DType, []int{panels, src.Dims[last-1], m.Panel}))
	return bytes, panels * ceilDiv(src.Dims[last-1], pieceDepth)
}

func (m matrixPacking) pack(dst []byte, src array.Array, piece int) {
	last, width := len(src.Dims)-1, src.DType.Size()
	depth, cols := src.Dims[last-1], src.Dims[last]
	panels := m.Panels(cols)
	panel, first := piece/ceilDiv(depth, pieceDepth), piece%ceilDiv(depth, pieceDepth)*pieceDepth
	g := elem.Grid{Data: src.Data, Offset: src.Offset + first*src.Strides[last-1], Row: src.Strides[last-1], Col: src.Strides[last]}
	for axis, matrix := last-2, panel/panels; axis >= 0; axis-- {
		g.Offset += matrix % src.Dims[axis] * src.Strides[axis]
		matrix /= src.Dims[axis]
	}
	dst = dst[(panel*depth+first)*m.Panel*width:]
	m.packPanel(dst, width, g, min(pieceDepth, depth-first), panel%panels*m.Panel, cols)
}

// packPanel copies the panel that starts at a column of a matrix [depth, cols].
func (m matrixPacking) packPanel(dst []byte, width int, src elem.Grid, depth, col, cols int) {
	if depth == 0 {
		return
	}
	if cols-col < m.Panel {
		clear(dst[:depth*m.Panel*width])
	}
	src.Offset += col * src.Col
	m.simd.CopyGrid(width, elem.Grid{Data: dst, Row: m.Panel, Col: 1}, src, depth, min(m.Panel, cols-col))
}
