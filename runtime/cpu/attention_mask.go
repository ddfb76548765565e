package cpu

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// prepareMaskedAttention computes the mask for a stretch of the queries, attends with those, and goes on to the next.
func (p *program) prepareMaskedAttention(op ir.MaskedAttention, s *kernels.Step) kernel {
	operands := s.Args[maskPart-1:]
	tiles, attend := p.compileMap(operands, op.Mask.Program), p.attender(op.Attention)
	views, last := append([]kernels.View{s.Out}, s.Args[:maskPart-1]...), s.Out.Rank()-1
	return func(b *binder) {
		parts, sources := b.resolveAll(views), b.resolveAll(array.Pick(operands, tiles.operands))
		whole := b.Sizes.Dims(operands[0].Type)
		for axis := range last - 1 { // heads mostly share their mask
			if !slices.ContainsFunc(sources, func(t tensor) bool { return t.Strides[axis] != 0 }) {
				for i := range sources {
					sources[i].Array = sources[i].Slice(axis, 0, 1, 1)
				}
				whole[axis] = 1
			}
		}
		// Each stretch packs the keys again, so it must not be short.
		const leastRows, usualFloats = 256, 1 << 20
		queries, start := whole[last-1], b.workspaceUsed
		stretches := splitBy(queries, 1, max(leastRows, usualFloats/max(1, array.Count(whole[:last-1]))/max(1, whole[last])), 1)
		b.needTable(stretches.parts, 1<<10) // the tasks
		for i := range stretches.parts {
			first, end := stretches.part(i)
			rows := func(t tensor) tensor { return tensor{t.Slice(last-1, first, end-first, 1), t.memory} }
			whole[last-1], b.workspaceUsed = end-first, start
			mask := b.temporary(dtype.F32, whole, last)
			if mask.Len() > 0 {
				var tensors []tensor
				for _, t := range sources {
					tensors = append(tensors, rows(t))
				}
				b.addMap(tiles, append(tensors, mask))
			}
			out := rows(parts[outPart])
			mask.Array = mask.Broadcast(append(slices.Clone(out.Dims[:last]), whole[last]))
			attend(b, []tensor{out, rows(parts[queryPart]), parts[keyPart], parts[valuePart], mask})
		}
	}
}

// applyMask adds a row of the mask to some scores, from a key on. spare is as long as they are.
func (a *attention) applyMask(scores, spare []float32, mask elem.Grid, key int) {
	if mask.Offset += key * mask.Col; mask.Col != 1 {
		dense := elem.Grid{Data: elem.Bytes(spare), Col: 1}
		elem.CopyGrid(4, dense, mask, 1, len(scores))
		mask = dense
	}
	a.addMask(elem.Bytes(scores), elem.Bytes(scores), elem.Bytes(floatsAt(mask, len(scores))), nil)
}

// keysAtOnce is how many are skipped together. It is whole panels.
const keysAtOnce = 64

// visibleKeys returns a range outside which the mask leaves these queries' weights exactly 0. That holds only if the
// keys and values are finite. A query that sees nothing has no such range.
func (a *attention) visibleKeys(w *worker, head, row, rows int) (first, end int) {
	const hidden = -1e38
	mask := a.grid(w, maskPart, head, row)
	if mask.Row == 0 {
		rows = 1
	}
	first = a.keys
	for ; rows > 0; rows, mask.Offset = rows-1, mask.Offset+mask.Row {
		line := floatsAt(mask, a.keys)
		hides := func(from, to int) bool { // NaN does not
			w.spend(keysAtOnce / 4)
			return line[from] <= hidden && a.simd.Max(line[from:to]) <= hidden
		}
		from, to := 0, a.keys
		for from < to && hides(from, min(from+keysAtOnce, to)) {
			from += keysAtOnce
		}
		if from >= to {
			return 0, a.keys
		}
		for next := (to - 1) / keysAtOnce * keysAtOnce; to > end && hides(next, to); next -= keysAtOnce {
			to = next
		}
		first, end = min(first, from), max(end, to)
	}
	return first, end
}

// maySkip reports whether it is right, and worth trying, to leave out keys that are masked. They have just been packed.
func (a *attention) maySkip(w *worker) bool {
	if len(a.parts) <= maskPart || a.keys < 2*keysAtOnce || a.parts[maskPart].Strides[len(a.parts[maskPart].Dims)-1] != 1 {
		return false
	}
	packed := elem.As[float32](w.scratch)[:a.keyFloats+a.valueFloats]
	return math.Abs(w.forRow(a.simd, len(packed)).Sum(packed)) <= math.MaxFloat64
}
