package cpu

import (
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// prepareRows prepares a softmax or a normalisation, both of which map each row by itself.
func (p *program) prepareRows(s *kernels.Step) kernel {
	last := s.Out.Rank() - 1
	normalize, normalizes := s.Op.(ir.Normalize)
	softmax, _ := s.Op.(ir.Softmax)
	var finishes finishing
	if normalizes {
		finishes = scaleFinish | biasFinish
	}
	epilogue := p.splitEpilogue(s, last, finishes)
	return func(b *binder) {
		x, out := b.resolve(s.Args[0]), b.resolveHead(s)
		n, rowAxes := out.Dims[last], memoryOrder(out, array.Axes(last))
		rows, e := newNest(rowAxes, x, out), b.bindEpilogue(epilogue, out, rowAxes)
		if e.scale != nil {
			b.requireBias(e, out, n)
		} else if e.bias != nil {
			e.scale = b.filled(n, 1)
		}
		const blockElements = 4096 // are written before the epilogue reads them back
		block := max(1, blockElements/n)
		const leastRows = 32
		isShort := n <= shortRow && rows.inner() >= leastRows
		var short *shortRows
		if isShort {
			short, block = &shortRows{p.floatLoops()}, shortRowsAtOnce
			b.needScratch(4 * block * (n + 3))
		}
		b.addRanges(rows.count(), float64(out.Len())+50*float64(rows.count()), func(w *worker, row, end int) {
			src, dst := w.floats(&x.memory), w.floats(&out.memory)
			var scale, bias []float32
			if e.scale != nil {
				scale, bias = w.floats(&e.scale.memory)[e.scale.Offset:], w.floats(&e.bias.memory)[e.bias.Offset:]
			}
			var endRow int
			for ; row < end; row = endRow {
				if endRow = min(row+block, end); isShort {
					endRow = row + rows.runFrom(row, endRow)
					w.spend(n * (endRow - row))
					c, transposed := columns{w.scratch, n, 4 * (endRow - row)}, elem.Grid{Data: w.scratch, Row: 1, Col: endRow - row}
					p.simd.CopyGrid(4, transposed, elem.Grid{Data: elem.Bytes(src), Offset: rows.at(0, row), Row: rows.step(0), Col: 1}, endRow-row, n)
					if normalizes {
						short.normalize(c, normalize, scale, bias)
					} else {
						short.softmax(c, softmax.Log)
					}
					p.simd.CopyGrid(4, elem.Grid{Data: elem.Bytes(dst), Offset: rows.at(1, row), Row: rows.step(1), Col: 1}, transposed, endRow-row, n)
				}
				for r := row; r < endRow && !isShort; r++ {
					set := w.forRow(p.simd, n)
					switch from, to := src[rows.at(0, r):][:n], dst[rows.at(1, r):][:n]; {
					case normalizes:
						set.Normalize(to, from, scale, bias, normalize.Center, float32(normalize.Epsilon))
					case softmax.Log:
						set.LogSoftmax(to, from)
					default:
						set.Softmax(to, from)
					}
				}
				e.runRest(w, row, endRow, 0, n)
			}
		})
	}
}
