package cpu

import (
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// Blocking. The weights of a tile stay near the core while a block of rows passes them, and that block and its results
// stay in the second-level cache.
const (
	maxBlockDepth = 512
	rowBlockBytes = 256 << 10
	outBlockBytes = 160 << 10
	maxBlockRows  = 240
)

// A product is the matrix multiplication inside a matmul or a convolution. The result has batches*rows evenly spaced
// rows and groups*cols columns; each batch and group has its own packed weights.
type product struct {
	productKernel
	in        memory
	rowStarts nest // where each row starts in the input
	segments  []simd.Segment
	groupStep int // in the input

	weights  memory
	packed   *blockWeights       // or nil; if not, weights is empty and storedWidth is 0
	matrixOf func(batch int) int // which of the packed matrices a batch starts at; nil if all share the first

	out                         tensor
	outStride                   int
	batches, rows, groups, cols int
	epilogue                    *boundEpilogue

	blocks   []depthBlock
	rowLimit int // of one block
}

// A depthBlock is some segments, and how deep into a panel they start and end.
type depthBlock struct {
	segments   []simd.Segment
	start, end int
}

// splitDepth cuts segments into blocks of about equal depth, none much over the limit.
func splitDepth(segments []simd.Segment, limit, unroll int) []depthBlock {
	depth := 0
	for _, s := range segments {
		depth += s.Len
	}
	if depth <= limit {
		return []depthBlock{{segments, 0, depth}}
	}
	target := roundUp(ceilDiv(depth, ceilDiv(depth, limit)), unroll)
	var blocks []depthBlock
	var block depthBlock
	for _, s := range segments {
		for s.Len > 0 {
			piece := simd.Segment{Offset: s.Offset, Len: min(s.Len, roundUp(target-(block.end-block.start), unroll))}
			block.segments, block.end = append(block.segments, piece), block.end+piece.Len
			s.Offset, s.Len = s.Offset+piece.Len, s.Len-piece.Len
			if block.end-block.start >= target || block.end == depth {
				blocks, block = append(blocks, block), depthBlock{start: block.end, end: block.end}
			}
		}
	}
	return blocks
}

func (b *binder) addProduct(p *product) {
	depthLimit, colUnit := maxBlockDepth, p.Cols
	if p.widen != nil || p.packed != nil {
		// What is widened for few rows is hardly reused, so it must not leave the first-level cache. Weights in blocks
		// are always cut alike, so that a row has the same bits alone and in a batch.
		if p.rows <= p.Rows && p.packed == nil {
			depthLimit = maxBlockDepth * p.Panel / p.Cols
		}
		b.needScratch(4 * 2 * depthLimit * p.Cols)
	} else if p.rows <= p.Rows { // a panel is used once, so there is nothing to keep in the cache
		depthLimit, colUnit = 1<<14, p.OneRowCols
	}
	p.blocks = splitDepth(p.segments, depthLimit, p.Unroll)
	width := p.out.DType.Size()
	p.rowLimit = min(maxBlockRows, max(p.Rows, rowBlockBytes/(width*max(1, p.blocks[0].end))))
	if b.bands != nil {
		b.bands.take(p)
		return
	}
	parts := p.batches * p.groups
	wanted := ceilDiv(b.chunksFor(p.cost()), parts)
	rows := splitBy(p.rows, p.Rows, p.rowLimit, 1)
	// Threads that split the rows each read all the weights, and ones that split the columns all the input.
	if p.rows > p.cols {
		rows = splitBy(p.rows, p.Rows, p.rowLimit, min(wanted, ceilDiv(p.rows, 4*p.Rows)))
	}
	if ceilDiv(p.cols, colUnit) < 2*ceilDiv(wanted, rows.parts) && p.rows > p.Rows { // too few whole tiles to share out evenly
		colUnit = max(p.Panel, colUnit/2)
	}
	colLimit, sharesWeights := outBlockBytes/(width*rows.largest()), p.rows == 1 && p.weights.home == kernels.Constant
	if sharesWeights {
		colLimit = min(colLimit, sharedChunkBytes/max(1, p.blocks[len(p.blocks)-1].end*p.storedWidth))
	}
	cols := splitBy(p.cols, colUnit, colLimit, ceilDiv(wanted, rows.parts))
	b.add(parts*rows.parts*cols.parts, func(w *worker, chunk int) {
		var at productBlock
		at.col, at.endCol = cols.part(chunk % cols.parts)
		chunk /= cols.parts
		at.group, chunk = chunk%p.groups, chunk/p.groups
		at.row, at.endRow = rows.part(chunk % rows.parts)
		at.batch = chunk / rows.parts
		p.run(w, at)
	})
	b.tasks[len(b.tasks)-1].sharesWeights = sharesWeights
}

func (p *product) cost() float64 {
	depth := p.blocks[len(p.blocks)-1].end
	return float64(p.batches*p.groups) * float64(max(p.rows, p.Rows)) * float64(p.cols) * float64(depth+8) / float64(p.TermsPerCycle)
}

// runRows computes whole rows of a product that has one batch and one group.
func (p *product) runRows(w *worker, first, end int) {
	rows := splitBy(max(0, end-first), p.Rows, p.rowLimit, 1)
	for i := range rows.parts {
		row, endRow := rows.part(i)
		p.run(w, productBlock{row: first + row, endRow: first + endRow, endCol: p.cols})
	}
}

type productBlock struct{ batch, group, row, endRow, col, endCol int }

func (p *product) run(w *worker, at productBlock) {
	blocks := p.blocks
	width, panelStride := p.out.DType.Size(), blocks[len(blocks)-1].end*p.Panel
	row, col := at.batch*p.rows+at.row, at.group*p.cols+at.col
	matrix := at.group
	if p.matrixOf != nil {
		matrix += p.matrixOf(at.batch)
	}
	panels := w.bytes(&p.weights)[(matrix*p.Panels(p.cols)+at.col/p.Panel)*panelStride*p.storedWidth:]
	offset := p.out.Offset + row*p.outStride + col

	g := &w.gemm
	*g = simd.Gemm{
		A: w.bytes(&p.in)[at.group*p.groupStep*width:], Rows: w.rows[:at.endRow-at.row],
		PanelStride: panelStride, Cols: at.endCol - at.col, NextStride: panelStride * p.storedWidth,
		C: w.bytes(&p.out.memory)[offset*width:], CStride: p.outStride, ResidualStride: p.outStride,
	}
	p.rowStarts.fill(g.Rows, 0, row)
	stepBytes := p.Panel * p.storedWidth
	for i, block := range blocks {
		w.spend(len(g.Rows) * g.Cols * (block.end - block.start) / p.termsPerElement)
		g.Segments, g.B, g.Accumulate = block.segments, panels[block.start*stepBytes:], i > 0
		if i < len(blocks)-1 {
			g.Next = panels[block.end*stepBytes : blocks[i+1].end*stepBytes]
		} else {
			following := panels[p.Panels(g.Cols)*panelStride*p.storedWidth:]
			g.Next = following[:min(len(following), blocks[0].end*stepBytes)]
			p.epilogue.finish(w, &g.Finish, col, offset)
		}
		switch n := (block.end - block.start) * p.Panel; {
		case p.packed != nil && p.packed.takesOneRow(w, block.start, block.end):
			p.packed.runOneRow(w, p.Multiply, at.col, block.start, block.end)
		case p.packed != nil:
			p.runByTiles(w, n, func(panel []byte, col int) []byte {
				return p.packed.unpackPanel(w, panel, at.col+col, block.start, block.end)
			})
		case p.widen != nil:
			p.runWidening(w, n)
		default:
			p.Multiply(g)
		}
	}
	p.epilogue.runRest(w, row, row+len(g.Rows), col, col+g.Cols)
}
