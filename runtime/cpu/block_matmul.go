package cpu

import (
	"slices"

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
	decoder              simd.Decoder
	isConstant           bool // all runs have the same weights
	widenScales          elem.Loop
	// The scratch starts with tileBytes for the panels. Then each of two panels has room for its zeros and scales.
	tileBytes, parameterRows int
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

var noZeros, noScales = []simd.PanelRow{{}}, []simd.PanelRow{{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}}

func (p *program) prepareBlockMatMul(op ir.BlockMatMul, s *kernels.Step) kernel {
	last := s.Out.Rank() - 1
	rowAxes := array.Axes(last)
	kernel := productKernel{Product: p.simd.Product(dtype.F32)}
	kernel.Unroll, kernel.termsPerElement = roundUp(kernel.Unroll, codeAlignment), termsPerElement
	if op.Block <= maxBlockDepth/2 && op.Block%kernel.Unroll == 0 {
		kernel.Unroll = op.Block
	}
	plain, finishes := matrixPacking{p.simd, kernel.Geometry}, biasFinish|residualFinish|clampFinish
	var ofCodes packing = plain
	if op.Rounds {
		ofCodes, finishes = wordPacking{plain, op.Coding.Bits() == 4}, 0
	}
	epilogue := p.splitEpilogue(s, last, finishes)
	prepared := blockWeights{
		BlockMatMul: op, decoder: p.simd.Decoder(op.Coding), widenScales: p.simd.Loop(ir.Cast{To: dtype.F32}, s.Args[2].DType),
		isConstant: !slices.ContainsFunc(s.Args[1:], func(v kernels.View) bool { return !v.IsWeight() }),
		tileBytes:  4 * kernel.Cols * maxUnpackedDepth,
	}
	inPanels := func(v kernels.View, how packing) func(*binder) panels {
		packed := p.prepareWeights(v.Permute([]int{1, 0}), noPairs, how)
		return func(b *binder) panels { return panels{packed(b), v.DType, b.Sizes.Int(v.Shape[1])} }
	}
	codes, scales, zeros := inPanels(s.Args[1], ofCodes), inPanels(s.Args[2], plain), (func(*binder) panels)(nil)
	if s.Args[3].Rank() > 0 {
		zeros = inPanels(s.Args[3], plain)
	}
	return func(b *binder) {
		x, out, weights := b.resolve(s.Args[0]), b.resolveHead(s), prepared
		if weights.codes, weights.scales = codes(b), scales(b); zeros != nil {
			weights.zeros = zeros(b)
		} else {
			weights.zero = new(b.resolve(s.Args[3]))
		}
		if op.Rounds {
			b.addRoundedProduct(&weights, x, out, b.bindEpilogue(epilogue, out, rowAxes))
			return
		}
		blocks := min(weights.scales.depth, maxUnpackedDepth)
		if len(s.Args) == 5 {
			weights.groups, blocks = new(b.resolve(s.Args[4])), weights.scales.depth
		}
		weights.parameterRows = 2 * (blocks + 2*codeAlignment)
		b.needScratch(weights.tileBytes + 2*panelRowBytes*weights.parameterRows)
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
	rows := elem.As[simd.PanelRow](panel)
	if k.sharesBytes() {
		k.decoder.Unpack(&w.decoding, rows, &simd.Blocks{Codes: k.codesOf(w, col, start, end), Scales: noScales, Zeros: noZeros})
		k.scaleEachRow(w, rows[:end-start], col, start)
	}
	for first := start; first < end && !k.sharesBytes(); {
		last := k.endOfLikeBlocks(first, end)
		k.decoder.Unpack(&w.decoding, rows[first-start:], new(k.blocks(w, 0, col, first, last)))
		first = last
	}
	stored, bytes := k.codes.from(w, col, start/k.Coding.PerByte()), simd.CodeCols*k.Coding.Bytes(end-start)
	next = stored[min(len(stored), simd.CodeCols*k.codes.depth):]
	return next[:min(len(next), bytes)]
}

// sharesBytes reports whether the codes in a byte may be of different blocks.
func (k *blockWeights) sharesBytes() bool { return k.groups != nil || k.Block%k.Coding.PerByte() != 0 }

func (k *blockWeights) codesOf(w *worker, col, start, end int) [][simd.CodeCols]byte {
	return elem.As[[simd.CodeCols]byte](k.codes.from(w, col, start/k.Coding.PerByte()))[:k.Coding.Bytes(end-start)]
}

// endOfLikeBlocks returns where a stretch ends that is whole blocks, or part of one.
func (k *blockWeights) endOfLikeBlocks(start, end int) int {
	if start%k.Block == 0 && end-start >= k.Block {
		return end - end%k.Block
	}
	return min(end, start-start%k.Block+k.Block)
}

func (k *blockWeights) blocks(w *worker, place, col, start, end int) (b simd.Blocks) {
	b.Codes = k.codesOf(w, col, start, end)
	first, last := start/k.Block, (end-1)/k.Block
	b.Zeros, b.Scales = k.zerosOf(w, place, col, first, last+1), k.scalesOf(w, place, col, first, last+1)
	return b
}

// takesOneRow reports whether runOneRow can do w.gemm, which covers the given stretch in depth.
func (k *blockWeights) takesOneRow(w *worker, start, end int) bool {
	return len(w.gemm.Rows) == 1 && k.decoder.MultipliesRows() && !k.sharesBytes() && end > start && end%k.Coding.PerByte() == 0
}

// runOneRow multiplies the weights as it decodes them. The kernel then only finishes the sums, as a product with 1.
func (k *blockWeights) runOneRow(w *worker, multiply func(*simd.Gemm), firstCol, start, end int) {
	const pairCols = 2 * simd.CodeCols
	g, whole := &w.gemm, w.gemm
	row := elem.As[float32](g.A)[g.Rows[0]:]
	w.rows[1], w.segments[0] = 0, simd.Segment{Len: 1}
	g.A, g.Rows, g.Segments, g.B, g.PanelStride, g.Next = elem.Bytes(noScales), w.rows[1:2], w.segments[:1], w.scratch, simd.CodeCols, nil
	for done := 0; done < whole.Cols; done += g.Cols {
		narrowTo(g, &whole, done, k.tileBytes/4)
		sums := elem.As[[2]simd.PanelRow](w.scratch)[:ceilDiv(g.Cols, pairCols)]
		clear(sums)
		for i := range sums {
			w.spend(end - start)
			left := firstCol + done + i*pairCols
			right := min(left+simd.CodeCols, firstCol+(whole.Cols-1)/simd.CodeCols*simd.CodeCols)
			for first := start; first < end; {
				last := k.endOfLikeBlocks(first, end)
				k.decoder.AddRowTimes(&w.decoding, &sums[i], row[first:], &[2]simd.Blocks{k.blocks(w, 0, left, first, last), k.blocks(w, 1, right, first, last)})
				first = last
			}
		}
		multiply(g)
	}
	*g = whole
}

func (k *blockWeights) scaleEachRow(w *worker, rows []simd.PanelRow, col, start int) {
	first, end := start/k.Block, (start+len(rows)-1)/k.Block+1
	if k.groups != nil {
		first, end = 0, k.scales.depth
	}
	zeros, scales := k.zerosOf(w, 0, col, first, end), k.scalesOf(w, 0, col, first, end)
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

// room returns the scratch for the scales of one of two panels, which are in places 0 and 1, and that for its zeros.
func (k *blockWeights) room(w *worker, place int) (scales, zeros []simd.PanelRow) {
	free := elem.As[simd.PanelRow](w.scratch[k.tileBytes:])[place*k.parameterRows:]
	return free, free[k.parameterRows/2:]
}

// scalesOf returns those of some blocks of a panel, which may go on into the next.
func (k *blockWeights) scalesOf(w *worker, place, col, first, end int) []simd.PanelRow {
	stored := k.scales.from(w, col, first)
	if k.scales.Type == dtype.F32 {
		return elem.As[simd.PanelRow](stored)[:end-first]
	}
	w.spend(end - first)
	scales, _ := k.room(w, place)
	k.widenScales(elem.Bytes(scales[:end-first]), stored, nil, nil)
	return scales[:end-first]
}

// zerosOf is like scalesOf, but may return one row that serves all.
func (k *blockWeights) zerosOf(w *worker, place, col, first, end int) []simd.PanelRow {
	_, zeros := k.room(w, place)
	switch perByte := k.Coding.PerByte(); {
	case k.zero != nil:
		zero, row := w.floats(&k.zero.memory)[k.zero.Offset], &zeros[0]
		for i := range row {
			row[i] = zero
		}
		return zeros[:1]
	case k.zeros.Type == dtype.F32:
		return elem.As[simd.PanelRow](k.zeros.from(w, col, first))[:end-first]
	default:
		w.spend(end - first)
		codes := elem.As[[simd.CodeCols]byte](k.zeros.from(w, col, first/perByte))
		k.decoder.Unpack(&w.decoding, zeros, &simd.Blocks{Codes: codes[:k.Coding.Bytes(end)-first/perByte], Scales: noScales, Zeros: noZeros})
		return zeros[first%perByte:][:end-first]
	}
}
