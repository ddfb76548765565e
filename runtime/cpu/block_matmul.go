package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// blockWeights are those of an ir.BlockMatMul. Codes, scales and zeros keep their widths, each in panels, and the
// float32 product unpacks a tile at a time into the cache.
type blockWeights struct {
	ir.BlockMatMul
	codes, scales, zeros panels
	zero, groups         *tensor // the one zero for all, and each position's block; or nil
	unpack               simd.Unpacker
	widenScales          elem.Loop
	tileBytes            int // the start of the scratch, where the panels go. After it lie zeros and scales.
}

// panels are a matrix [columns, depth] as matrixPacking lays out its transpose.
type panels struct {
	memory
	dtype.Type
	depth int
}

// from returns the panel that starts at a column, from one of its rows on, and the panels after it.
func (p *panels) from(w *worker, col, row int) []byte {
	return w.bytes(&p.memory)[(col*p.depth+row*simd.CodeCols)*p.Size():]
}

const (
	// codeAlignment is a number of codes that fills whole bytes in every coding.
	codeAlignment = 4
	// maxUnpackedDepth allows for a depth block that is over its limit.
	maxUnpackedDepth = 2 * maxBlockDepth
	panelRowBytes    = 4 * simd.CodeCols
)

var noZeros, noScales = simd.PanelRow{}, simd.PanelRow{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}

func (p *program) prepareBlockMatMul(op ir.BlockMatMul, s *kernels.Step) kernel {
	last := s.Out.Rank() - 1
	rowAxes := array.Axes(last)
	kernel := productKernel{Product: p.simd.Product(dtype.F32)}
	kernel.Unroll, kernel.termsPerElement = roundUp(kernel.Unroll, codeAlignment), termsPerElement
	epilogue := p.splitEpilogue(s, last, biasFinish|residualFinish|clampFinish)
	prepared := blockWeights{
		BlockMatMul: op, unpack: p.simd.Unpacker(op.Coding), widenScales: p.simd.Loop(ir.Cast{To: dtype.F32}, s.Args[2].DType),
		tileBytes: 4 * kernel.Cols * maxUnpackedDepth,
	}
	inPanels := func(v kernels.View) func(*binder) panels {
		packed := p.prepareWeights(v.Permute([]int{1, 0}), noPairs, matrixPacking{p.simd, kernel.Geometry})
		return func(b *binder) panels { return panels{packed(b), v.DType, b.Sizes.Int(v.Shape[1])} }
	}
	codes, scales, zeros := inPanels(s.Args[1]), inPanels(s.Args[2]), (func(*binder) panels)(nil)
	if s.Args[3].Rank() > 0 {
		zeros = inPanels(s.Args[3])
	}
	return func(b *binder) {
		x, out, weights := b.resolve(s.Args[0]), b.resolveHead(s), prepared
		if weights.codes, weights.scales = codes(b), scales(b); zeros != nil {
			weights.zeros = zeros(b)
		} else {
			weights.zero = new(b.resolve(s.Args[3]))
		}
		blocks := min(weights.scales.depth, maxUnpackedDepth)
		if len(s.Args) == 5 {
			weights.groups, blocks = new(b.resolve(s.Args[4])), weights.scales.depth
		}
		b.needScratch(weights.tileBytes + 2*panelRowBytes*(blocks+2*codeAlignment))
		outRows := newNest(rowAxes, out)
		b.addProduct(&product{
			productKernel: kernel, in: x.memory, rowStarts: newNest(rowAxes, x), segments: []simd.Segment{{Len: x.Dims[last]}},
			weights: memory{home: kernels.Constant}, packed: &weights, out: out, outStride: outRows.step(0),
			batches: 1, rows: outRows.count(), groups: 1, cols: out.Dims[last],
			epilogue: b.bindEpilogue(epilogue, out, rowAxes),
		})
	}
}

// unpackPanel writes a stretch in depth of the panel that starts at a column, as the product reads it, and perhaps the
// rest of a last byte. It returns the same stretch of the next panel's codes.
func (k *blockWeights) unpackPanel(w *worker, panel []byte, col, start, end int) (next []byte) {
	if start == end {
		return nil
	}
	w.spend(simd.CodeCols * (end - start) / 8)
	perByte := k.Coding.PerByte()
	stored, bytes := k.codes.from(w, col, start/perByte), simd.CodeCols*k.Coding.Bytes(end-start)
	rows, codes := elem.As[simd.PanelRow](panel), elem.As[[simd.CodeCols]byte](stored[:bytes])
	if k.groups != nil || k.Block%perByte != 0 {
		k.unpack(rows, codes, &noZeros, &noScales)
		k.scaleEachRow(w, rows[:end-start], col, start)
	} else {
		first, each := start/k.Block, k.Block/perByte
		zeros, scales := k.parameters(w, col, first, (end-1)/k.Block+1)
		n := each - start%k.Block/perByte
		for i := range scales {
			n = min(n, len(codes))
			k.unpack(rows, codes[:n], &zeros[min(i, len(zeros)-1)], &scales[i])
			rows, codes, n = rows[n*perByte:], codes[n:], each
		}
	}
	next = stored[min(len(stored), simd.CodeCols*k.codes.depth):]
	return next[:min(len(next), bytes)]
}

// scaleEachRow is for codes that share a byte, but maybe not a block.
func (k *blockWeights) scaleEachRow(w *worker, rows []simd.PanelRow, col, start int) {
	first, end := start/k.Block, (start+len(rows)-1)/k.Block+1
	if k.groups != nil {
		first, end = 0, k.scales.depth
	}
	zeros, scales := k.parameters(w, col, first, end)
	for i := range rows {
		block := (start+i)/k.Block - first
		if k.groups != nil {
			block = int(elem.As[int64](w.bytes(&k.groups.memory))[k.groups.Offset+start+i])
		}
		row, zero, scale := &rows[i], &zeros[min(block, len(zeros)-1)], &scales[block]
		for j := range row {
			row[j] = (row[j] - zero[j]) * scale[j]
		}
	}
}

// parameters returns the zeros and the scales of some blocks of a panel. One row of zeros serves them all.
func (k *blockWeights) parameters(w *worker, col, first, end int) (zeros, scales []simd.PanelRow) {
	w.spend(end - first)
	free := elem.As[simd.PanelRow](w.scratch[k.tileBytes:])
	scales, zeros = free[:end-first], free[end-first:]
	k.widenScales(elem.Bytes(scales), k.scales.from(w, col, first)[:len(scales)*simd.CodeCols*k.scales.Size()], nil, nil)
	switch perByte := k.Coding.PerByte(); {
	case k.zero != nil:
		zero := w.floats(&k.zero.memory)[k.zero.Offset]
		for i := range zeros[0] {
			zeros[0][i] = zero
		}
		return zeros[:1], scales
	case k.zeros.Type == dtype.F32:
		zeros = elem.As[simd.PanelRow](k.zeros.from(w, col, first))
	default:
		codes := elem.As[[simd.CodeCols]byte](k.zeros.from(w, col, first/perByte))
		k.unpack(zeros, codes[:k.Coding.Bytes(end)-first/perByte], &noZeros, &noScales)
		zeros = zeros[first%perByte:]
	}
	return zeros[:len(scales)], scales
}
