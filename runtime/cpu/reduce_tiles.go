package cpu

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// Where the reduced axes are short, or are not the innermost, the long axis is that of the results. These reductions make a
// tile of results at a time, from one element of each at a time.

const fewTerms = 12

func (r *reduction) suitsTiles() bool {
	const leastResults = 16
	n, t := r.reduced.count(), r.x.DType
	return n > 0 && r.kept.inner() >= leastResults && (n <= fewTerms || r.kept.step(0) == 1) &&
		(t.IsFloat() || r.op != elem.ReduceMean) // the mean of integers needs 64 bits
}

// A tileReduction has loops for the type in which it combines.
type tileReduction struct {
	*reduction
	step                           int // from one result's element to the next's
	width                          int // of a total
	combine, divide, widen, narrow elem.Loop
	identity, count                []byte
}

func (b *binder) addTileReduction(whole *reduction) {
	r, t, n := &tileReduction{reduction: whole}, whole.x.DType, whole.reduced.count()
	locates := r.op.IsIndex() && t == dtype.F32 && n <= math.MaxInt32
	if locates {
		r.widen = b.simd.Loop(ir.Cast{To: dtype.I64}, dtype.I32)
	} else if t == dtype.F32 && (whole.combine == elem.Mul || whole.combine == elem.Add && n > fewTerms) { // these need more bits
		t, r.widen, r.narrow = dtype.F64, b.simd.Loop(ir.Cast{To: dtype.F64}, t), b.simd.Loop(ir.Cast{To: t}, dtype.F64)
	}
	if r.combine = b.simd.Loop(ir.Binary{Op: whole.combine}, t); r.op == elem.ReduceMean {
		r.divide = b.simd.Loop(ir.Binary{Op: elem.Div}, t)
	}
	r.width, r.count = t.Size(), elem.ScalarOf(int64(n)).Cast(t).Bytes()
	r.identity = elem.ScalarFrom(r.x.DType, whole.identity).Cast(t).Bytes()
	cols, steps := r.kept.removeInner()
	r.step = steps[0]
	cost, loops, width := float64(r.x.Len()), loopsFor[t], r.out.DType.Size()
	parts := splitBy(cols, lineFloats, tileElements, ceilDiv(b.chunksFor(cost), r.kept.count()))
	b.needScratch(3 * tileBytes)
	b.addRanges(r.kept.count()*parts.parts, cost, func(w *worker, first, end int) {
		for i := first; i < end; i++ {
			col, endCol := parts.part(i % parts.parts)
			start := r.kept.at(0, i/parts.parts) + col*r.step
			switch out := w.bytes(&r.out.memory)[(r.kept.at(1, i/parts.parts)+col)*width:][:(endCol-col)*width]; {
			case !r.op.IsIndex():
				r.combineAll(w, out, start, endCol-col)
			case locates:
				r.locate(w, out, start, endCol-col)
			default:
				for position := range n {
					loops.challenge(r.op == elem.ArgMax, elem.As[int64](out), w.scratch[tileBytes:], r.terms(w, start, position, endCol-col), position)
				}
			}
		}
	})
}

// terms returns one element for each of n results.
func (r *tileReduction) terms(w *worker, start, position, n int) []byte {
	w.spend(n)
	g, width := elem.Grid{Data: w.bytes(&r.x.memory), Offset: start + r.reduced.at(0, position), Col: r.step}, r.x.DType.Size()
	if terms := inPlace(&g, width, 0, 0, 1, n); terms != nil {
		return terms
	}
	r.simd.CopyGrid(width, elem.Grid{Data: w.scratch, Col: 1}, g, 1, n)
	return w.scratch[:n*width]
}

func (r *tileReduction) combineAll(w *worker, out []byte, start, n int) {
	totals, spare := out, w.scratch[tileBytes:][:n*r.width]
	if r.widen != nil {
		totals = w.scratch[2*tileBytes:][:n*r.width]
	}
	elem.Fill(totals, r.identity)
	for position := range r.reduced.count() {
		terms := r.terms(w, start, position, n)
		if r.widen != nil {
			r.widen(spare, terms, nil, nil)
			terms = spare
		}
		r.combine(totals, totals, terms, nil)
	}
	if r.divide != nil {
		elem.Fill(spare, r.count)
		r.divide(totals, totals, spare, nil)
	}
	if r.narrow != nil {
		r.narrow(out, totals, nil, nil)
	}
}

// locate finds the extremes of float32s, and then goes back to mark where each was met.
func (r *tileReduction) locate(w *worker, out []byte, start, n int) {
	best, where, count := w.scratch[tileBytes:][:4*n], w.scratch[2*tileBytes:][:4*n], r.reduced.count()
	elem.Fill(best, r.identity)
	for position := range count {
		r.combine(best, best, r.terms(w, start, position, n), nil)
	}
	for position := count - 1; position >= 0; position-- {
		r.simd.MarkEqual(where, r.terms(w, start, position, n), best, int32(position))
	}
	r.widen(out, where, nil, nil)
}

// challenge replaces the best so far, and where they were, with the terms that beat them.
func (loops[T, W]) challenge(largest bool, where []int64, bestMemory, termMemory []byte, position int) {
	best := elem.As[T](bestMemory)[:len(where)]
	for i, v := range elem.As[T](termMemory)[:len(where)] {
		if old := best[i]; position == 0 || largest && v > old || !largest && v < old || v != v && old == old {
			best[i], where[i] = v, int64(position)
		}
	}
}
