package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// An attention packs the keys and values of one head, and then takes a block of queries at a time from scores to
// result. So its memory grows only linearly with the sequence. Few queries take another way: see attentionInPlace.
type attention struct {
	ir.Attention
	matrixPacking
	multiply func(*simd.Gemm)
	addMask  elem.Loop
	parts    []tensor // indexed by the constants below
	heads    nest

	queries, keys, depth, outCols int
	blockRows, scoreStride        int
	keyFloats, valueFloats        int
}

const (
	outPart = iota
	queryPart
	keyPart
	valuePart
	maskPart
)

// keyBlock is the most keys in one product, so that a long sequence does not delay a cancellation.
const keyBlock = 1 << 12

func (p *program) prepareAttention(op ir.Attention, s *kernels.Step) kernel {
	views, attend := append([]kernels.View{s.Out}, s.Args...), p.attender(op)
	return func(b *binder) { attend(b, b.resolveAll(views)) }
}

// attender returns what adds the tasks for an attention, given its parts.
func (p *program) attender(op ir.Attention) func(b *binder, parts []tensor) {
	product := p.simd.Product(dtype.F32)
	packing := matrixPacking{p.simd, product.Geometry}
	add := p.simd.Loop(ir.Binary{Op: elem.Add}, dtype.F32)
	addMask := add
	if op.Hides != 0 {
		addMask = p.simd.AddOrHide(op.Hides)
	}
	return func(b *binder, parts []tensor) {
		a := &attention{Attention: op, matrixPacking: packing, multiply: product.Multiply, addMask: addMask, parts: parts}
		last := len(parts[outPart].Dims) - 1
		a.heads = newNest(array.Axes(last-1), a.parts...)
		a.queries, a.outCols = a.parts[outPart].Dims[last-1], a.parts[outPart].Dims[last]
		a.keys, a.depth = a.parts[keyPart].Dims[last-1], a.parts[keyPart].Dims[last]

		// Keys and values may be broadcasts of any size, which must not make the sums below overflow.
		b.admit(a.keys, 4*max(1, a.depth, a.outCols))
		if a.readsInPlace() {
			b.addAttentionInPlace(a, add)
			return
		}
		const scoreBytes, minTiles = 24 << 10, 4
		a.scoreStride = roundUp(a.keys, lineFloats) | lineFloats // an odd number of cache lines
		a.blockRows = min(max(minTiles*a.Rows, scoreBytes/4/a.scoreStride/a.Rows*a.Rows), maxBlockRows)
		a.keyFloats, a.valueFloats = roundUp(a.keys, a.Panel)*a.depth, roundUp(a.outCols, a.Panel)*a.keys
		b.needScratch(4 * (a.keyFloats + a.valueFloats + a.blockRows*(a.scoreStride+1) + keyBlock))

		heads := a.heads.count()
		cost := float64(heads) * float64(a.queries+16) * float64(a.keys) * (float64(a.depth+a.outCols)/float64(a.TermsPerCycle) + 2)
		// Each part of a head packs its keys again, so heads are split only when there are too few of them.
		wanted := max(ceilDiv(min(b.chunksFor(cost), 2*b.threads), heads), int(cost/maxChunkCost)/heads)
		queries := splitBy(a.queries, a.blockRows, a.queries+a.blockRows, wanted)
		b.addRanges(heads*queries.parts, cost, func(w *worker, first, end int) {
			packed, maySkip := [2]int{-1, -1}, false
			for i := first; i < end; i++ {
				head := i / queries.parts
				if at := [2]int{a.heads.at(keyPart, head), a.heads.at(valuePart, head)}; at != packed { // grouped heads share
					a.pack(w, head)
					packed, maySkip = at, a.maySkip(w)
				}
				row, endRow := queries.part(i % queries.parts)
				for blocks, block := splitBy(endRow-row, a.Rows, a.blockRows, 1), 0; block < blocks.parts; block++ {
					from, to := blocks.part(block)
					a.run(w, head, row+from, to-from, maySkip)
				}
			}
		})
	}
}

// grid returns a head's matrix of one part, from a row on.
func (a *attention) grid(w *worker, part, head, row int) elem.Grid {
	t := &a.parts[part]
	strides := t.Strides[len(t.Strides)-2:]
	return elem.Grid{Data: w.bytes(&t.memory), Offset: a.heads.at(part, head) + row*strides[0], Row: strides[0], Col: strides[1]}
}

func (a *attention) pack(w *worker, head int) {
	keys, values := a.grid(w, keyPart, head, 0), a.grid(w, valuePart, head, 0)
	keys.Row, keys.Col = keys.Col, keys.Row
	for col := 0; col < a.keys; col += a.Panel {
		w.spend(a.depth * a.Panel)
		a.packPanel(w.scratch[4*col*a.depth:], 4, keys, a.depth, col, a.keys)
	}
	if packed := elem.As[float32](w.scratch)[:a.keyFloats]; a.Scale != 1 && len(packed) > 0 {
		w.forRow(a.simd, len(packed)).Scale(packed, packed, float32(a.Scale))
	}
	for col := 0; col < a.outCols; col += a.Panel {
		w.inPieces(0, a.keys, a.Panel, func(first, end int) {
			from := values
			from.Offset += first * from.Row
			a.packPanel(w.scratch[4*(a.keyFloats+col*a.keys+first*a.Panel):], 4, from, end-first, col, a.outCols)
		})
	}
}

func (a *attention) run(w *worker, head, row, rows int, maySkip bool) {
	first, end := 0, a.keys
	if maySkip {
		first, end = a.visibleKeys(w, head, row, rows)
	}
	free := elem.As[float32](w.scratch)[a.keyFloats+a.valueFloats:]
	scores, factors := free[:a.blockRows*a.scoreStride], free[a.blockRows*a.scoreStride:][:rows]
	for key := first; key < end; key += keyBlock {
		keys := min(keyBlock, end-key)
		a.score(w, elem.Bytes(scores[key:]), head, row, rows, key, keys)
		for r := 0; r < rows && a.Hides != 0; r++ {
			a.applyMask(scores[r*a.scoreStride+key:][:keys], free[a.blockRows*(a.scoreStride+1):], a.grid(w, maskPart, head, row+r), key)
		}
	}
	// Dividing by the sums is left for the result, whose rows are mostly shorter.
	for r := range factors {
		if factors[r] = 1; a.keys > 0 {
			weights := scores[r*a.scoreStride:][first:end]
			if sum, _ := w.forRow(a.simd, a.keys).Exponentials(weights, weights); a.ZeroNaN && sum != sum {
				clear(weights)
			} else {
				factors[r] = 1 / sum
			}
		}
	}
	out := a.grid(w, outPart, head, row)
	results := out.Data[4*out.Offset:]
	for key := first; key < max(end, 1); key += keyBlock {
		keys := min(keyBlock, end-key)
		w.spend(rows * keys * a.outCols / termsPerElement)
		g := a.start(w, elem.Grid{Data: elem.Bytes(scores), Offset: key, Row: a.scoreStride}, rows, keys)
		g.B, g.PanelStride = w.scratch[4*(a.keyFloats+key*a.Panel):], a.keys*a.Panel
		g.Cols, g.C, g.CStride, g.Accumulate = a.outCols, results, out.Row, key > first
		a.multiply(g)
	}
	for r, factor := range factors {
		result := elem.As[float32](results)[r*out.Row:][:a.outCols]
		a.simd.Scale(result, result, factor)
	}
}

// start describes a product whose first operand is the given grid.
func (a *attention) start(w *worker, left elem.Grid, rows, depth int) *simd.Gemm {
	w.segments[0] = simd.Segment{Len: depth}
	w.gemm = simd.Gemm{A: left.Data, Rows: w.rows[:rows], Segments: w.segments[:1], PanelStride: depth * a.Panel}
	for r := range rows {
		w.rows[r] = left.Offset + r*left.Row
	}
	return &w.gemm
}

// score makes the scores of one block of keys.
func (a *attention) score(w *worker, scores []byte, head, row, rows, key, keys int) {
	g := a.start(w, a.grid(w, queryPart, head, row), rows, a.depth)
	g.B, g.Cols, g.C, g.CStride = w.scratch[4*key*a.depth:], keys, scores, a.scoreStride
	w.spend(rows * g.Cols * a.depth / termsPerElement)
	if len(a.parts) > maskPart && a.Hides == 0 {
		mask := a.grid(w, maskPart, head, row)
		if mask.Offset += key * mask.Col; mask.Col == 1 && mask.Row >= 0 {
			g.Finish.Residual, g.ResidualStride = mask.Data[4*mask.Offset:], mask.Row
		} else {
			a.simd.CopyGrid(4, elem.Grid{Data: scores, Row: a.scoreStride, Col: 1}, mask, rows, g.Cols)
			g.Accumulate = true
		}
	}
	a.multiply(g)
}
