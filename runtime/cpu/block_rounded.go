package cpu

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A roundedProduct is an ir.BlockMatMul that rounds its rows to 8 bits, and so multiplies integers.
type roundedProduct struct {
	*blockWeights
	simd      *simd.Set
	x, out    tensor
	rows      nest // over those two
	units     memory
	rowUnits  int
	tileRows  int
	together  int // panels, which stay in the first-level cache for all tiles
	outStride int
	epilogue  *boundEpilogue
}

func (b *binder) addRoundedProduct(weights *blockWeights, x, out tensor, epilogue *boundEpilogue) {
	const unitBytes, termsPerCycle = int(unsafe.Sizeof(simd.Unit{})), 32
	rowAxes, cols := array.Axes(len(out.Dims)-1), out.Dims[len(out.Dims)-1]
	outRows := newNest(rowAxes, out)
	p := &roundedProduct{
		blockWeights: weights, simd: b.simd, x: x, out: out, rows: newNest(rowAxes, x), outStride: outRows.step(0),
		rowUnits: weights.scales.depth * weights.Block / simd.UnitDepth, tileRows: b.simd.TileRows(math.MaxInt), epilogue: epilogue,
	}
	count := p.rows.count()
	codeBytes := 16 << 10
	if count == 1 {
		codeBytes *= 4
	}
	p.together = max(1, codeBytes/(p.codes.depth*simd.CodeCols))
	p.parameterRows = 2 * p.together * (p.scales.depth + codeAlignment)
	b.needScratch(p.tileBytes + panelRowBytes*p.parameterRows)
	p.units = b.workspace(b.admit(count, p.rowUnits*unitBytes))
	b.addRanges(ceilDiv(count, p.tileRows), 25*float64(count)*float64(p.rowUnits), func(w *worker, first, end int) {
		p.round(w, first*p.tileRows, min(count, end*p.tileRows))
	})

	cost := float64(count+p.tileRows) * float64(cols) * float64(p.rowUnits*simd.UnitDepth) / termsPerCycle
	rows := splitBy(count, p.tileRows, min(maxBlockRows, rowBlockBytes/(p.rowUnits*unitBytes)), 1)
	colLimit := outBlockBytes / (4 * rows.largest())
	if count == 1 {
		colLimit = min(colLimit, sharedChunkBytes/p.codes.depth)
	}
	parts := splitBy(cols, simd.CodeCols, colLimit, ceilDiv(b.chunksFor(cost), rows.parts))
	b.add(rows.parts*parts.parts, func(w *worker, chunk int) {
		row, endRow := rows.part(chunk / parts.parts)
		col, endCol := parts.part(chunk % parts.parts)
		var cols int
		for first := col; first < endCol; first += cols {
			if cols = min(p.together*simd.CodeCols, endCol-first); cols > simd.CodeCols {
				cols -= cols % simd.CodeCols
			}
			p.multiply(w, row, endRow, first, cols)
		}
		p.epilogue.runRest(w, row, endRow, col, endCol)
	})
	if count == 1 && p.codes.depth*simd.CodeCols <= sharedChunkBytes && p.isConstant {
		p.tileBytes = kernels.AlignUp(p.tileRows*p.rowUnits*unitBytes) + 4*p.tileRows*p.together*simd.CodeCols
		b.needScratch(p.tileBytes + panelRowBytes*p.parameterRows)
		finish := &task{run: func(w *worker, chunk int) {
			col, endCol := parts.part(chunk)
			p.epilogue.runRest(w, 0, 1, col, endCol)
		}}
		last := &b.tasks[len(b.tasks)-1]
		last.sharesWeights, last.joinRows = true, func(runs []*worker, chunk int) {
			col, endCol := parts.part(chunk)
			p.multiplyJointly(runs, col, endCol)
			for _, w := range runs {
				w.do(finish, chunk)
			}
		}
	}
}

// multiplyJointly makes tiles of the single rows of several runs, in the first one's scratch.
func (p *roundedProduct) multiplyJointly(runs []*worker, col, endCol int) {
	w := runs[0]
	g := &w.blockGemm
	units, rest := cutScratch[simd.Unit](w.scratch, p.tileRows*p.rowUnits)
	for ; len(runs) > 0; runs = runs[g.Rows:] {
		g.Rows, g.Units, g.Out, g.OutStride = p.simd.TileRows(len(runs)), units, elem.As[float32](rest), p.together*simd.CodeCols
		for row, r := range runs[:g.Rows] {
			for i, unit := range elem.As[simd.Unit](r.bytes(&p.units))[:p.rowUnits] {
				units[i*g.Rows+row] = unit
			}
		}
		for first := col; first < endCol; first += g.OutStride {
			cols := min(g.OutStride, endCol-first)
			w.spent = 0 // one run's end must not stop the others
			p.aim(w, first, cols)
			p.simd.MultiplyBlocks(g)
			for row, r := range runs[:g.Rows] {
				copy(r.floats(&p.out.memory)[p.out.Offset+first:][:cols], g.Out[row*g.OutStride:])
			}
		}
	}
}

// aim points the worker's product at the panels of some columns.
func (p *roundedProduct) aim(w *worker, col, cols int) {
	g := &w.blockGemm
	g.Codes, g.Bits, g.UnitsInBlock = p.codes.from(w, col, 0), p.Coding.Bits(), p.Block/simd.UnitDepth
	g.Panels, g.Blocks, g.ZeroStride = ceilDiv(cols, simd.CodeCols), p.scales.depth, p.zeros.depth
	if p.zeros.Type == dtype.U8 {
		g.ZeroStride *= p.Coding.PerByte()
	}
	g.Scales, g.Zeros = p.scalesOf(w, 0, col, 0, g.Panels*g.Blocks), p.zerosOf(w, 0, col, 0, g.Panels*g.ZeroStride)
}

// round lays out the units tile by tile.
func (p *roundedProduct) round(w *worker, row, end int) {
	depth := p.x.Dims[len(p.x.Dims)-1]
	var rows int
	for ; row < end; row += rows {
		rows = p.simd.TileRows(end - row)
		units := elem.As[simd.Unit](w.bytes(&p.units))[row*p.rowUnits:][:rows*p.rowUnits]
		clear(units[ceilDiv(depth, simd.UnitDepth)*rows:])
		for i := range rows {
			w.spend(depth)
			p.simd.Round(&w.blockGemm, units[i:], rows, w.floats(&p.x.memory)[p.rows.at(0, row+i):][:depth])
		}
	}
}

// multiply does whole panels, or part of one, whose results then pass through the scratch.
func (p *roundedProduct) multiply(w *worker, row, end, col, cols int) {
	g, units, out := &w.blockGemm, elem.As[simd.Unit](w.bytes(&p.units)), w.floats(&p.out.memory)
	p.aim(w, col, cols)
	for ; row < end; row += g.Rows {
		g.Rows, g.Units = p.simd.TileRows(end-row), units[row*p.rowUnits:]
		w.spend(g.Rows * g.Panels * p.rowUnits)
		to := p.out.Offset + row*p.outStride + col
		if g.Out, g.OutStride = out[to:], p.outStride; cols < simd.CodeCols {
			g.Out, g.OutStride = elem.As[float32](w.scratch), simd.CodeCols
		}
		p.simd.MultiplyBlocks(g)
		for i := 0; i < g.Rows && cols < simd.CodeCols; i++ {
			copy(out[to+i*p.outStride:][:cols], g.Out[i*simd.CodeCols:])
		}
	}
}

// wordPacking lays out codes [bytes, columns] as simd.BlockGemm reads them. Each column's must be dense.
type wordPacking struct {
	matrixPacking
	hasNibbles bool
}

func (p wordPacking) String() string { return fmt.Sprint("words of codes, dealt: ", p.hasNibbles) }

func asWords(codes array.Array) array.Array {
	words := array.Array{DType: dtype.U32, Dims: []int{codes.Dims[0] / 4, codes.Dims[1]}, Strides: []int{1, codes.Dims[0] / 4}}
	if codes.Data != nil {
		words.Data = ir.Must(codes.Permute([]int{1, 0}).Dense()).Bytes()
	}
	return words
}

func (p wordPacking) measure(src array.Array) (bytes, pieces int) {
	src.Data = nil
	bytes, _ = p.matrixPacking.measure(asWords(src))
	return bytes, p.Panels(src.Dims[1])
}

func (p wordPacking) pack(dst []byte, src array.Array, panel int) {
	first := panel * p.Panel
	words := asWords(src.Slice(1, first, min(p.Panel, src.Dims[1]-first), 1))
	dst = dst[first*src.Dims[0]:][:p.Panel*src.Dims[0]]
	p.packPanel(dst, 4, elem.Grid{Data: words.Data, Row: 1, Col: words.Dims[0]}, words.Dims[0], 0, words.Dims[1])
	if p.hasNibbles {
		p.simd.DealNibbles(dst)
	}
}
