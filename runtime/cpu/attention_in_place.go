package cpu

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kernels/simd"
)

// An attentionInPlace has too few queries to repay packing, as in a decoding step, so it reads keys and values where
// they lie. The queries of the heads that share them are the rows of one product.
//
// A decoder may have fewer such groups than there are threads, so the keys are divided into spans. Each span is an
// attention of its own, and a second task weighs their results. The spans depend on the number of keys alone, so the
// result does not depend on the threads.
type attentionInPlace struct {
	*attention
	add    elem.Loop
	groups split // of the heads that share keys and values
	spans  split

	// With more than one span, these have for each query and span its result, its largest score, and its sum of exponentials.
	partials, peaks, sums tensor
}

const (
	mostRowsInPlace = 16
	spanKeys        = 256
)

// sharing returns how many heads in a row have the same keys and values.
func (a *attention) sharing() int {
	if a.heads.step(keyPart) == 0 && a.heads.step(valuePart) == 0 {
		return a.heads.inner()
	}
	return 1
}

func (a *attention) readsInPlace() bool {
	const widest = 1 << 12 // so that a span does not delay a cancellation
	for _, t := range a.parts[keyPart : valuePart+1] {
		last := len(t.Dims) - 1
		if t.Len() == 0 || t.Dims[last] > widest || !simd.ReadsInPlace(t.Strides[last-1], t.Strides[last]) {
			return false
		}
	}
	// Heads that share their keys also share the cost of packing them, but the packed kernel is slow on a row or two.
	// BenchmarkAttention shows where the two ways meet.
	return a.queries > 0 && a.queries <= min(max(mostRowsInPlace/a.sharing(), 2), 8)
}

func (b *binder) addAttentionInPlace(whole *attention, add elem.Loop) {
	a := &attentionInPlace{attention: whole, add: add}
	heads, sharing := a.heads.count(), a.sharing()
	a.groups, a.spans = splitBy(sharing, 1, mostRowsInPlace/a.queries, 1), splitBy(a.keys, lineFloats, spanKeys, 1)
	rows, spans := heads*a.queries, a.spans.parts
	if spans > 1 {
		a.partials = b.temporary(dtype.F32, []int{rows, spans, a.outCols}, 2)
		a.peaks, a.sums = b.temporary(dtype.F32, []int{rows, spans}, 1), b.temporary(dtype.F32, []int{rows, spans}, 1)
	}
	b.needScratch(4 * (spanKeys + a.groups.largest()*a.queries*(spanKeys+a.depth+a.outCols)))

	const floatsPerCycle = 2 // from memory
	groups, width := heads/sharing*a.groups.parts, float64(a.depth+a.outCols)
	cost := float64(a.keys) * (float64(groups)*width/floatsPerCycle + float64(rows)*(width/float64(a.TermsPerCycle)+2))
	b.addRanges(groups*spans, cost, func(w *worker, first, end int) {
		for i := first; i < end; i++ {
			group := i / spans
			head, endHead := a.groups.part(group % a.groups.parts)
			a.attend(w, group/a.groups.parts*sharing+head, endHead-head, i%spans)
		}
	})
	if spans > 1 {
		b.addRanges(rows, float64(rows)*float64(spans)*float64(30+a.outCols/8), func(w *worker, first, end int) {
			for row := first; row < end; row++ {
				a.merge(w, row)
			}
		})
	}
}

// row returns a row of the queries, the mask or the result. Rows are counted through all heads.
func (a *attentionInPlace) row(w *worker, part, row int) elem.Grid {
	return a.grid(w, part, row/a.queries, row%a.queries)
}

func floatsAt(g elem.Grid, n int) []float32 { return elem.As[float32](g.Data)[g.Offset:][:n] }

// attend does one span of keys for some heads that share them.
func (a *attentionInPlace) attend(w *worker, head, heads, span int) {
	key, endKey := a.spans.part(span)
	first, rows, keys := head*a.queries, heads*a.queries, endKey-key
	w.spend(rows * keys * (1 + (a.depth+a.outCols)/termsPerElement))
	free := elem.As[float32](w.scratch)
	take := func(n int) (taken []float32) { taken, free = free[:n], free[n:]; return taken }
	queries, results, scores, spare := take(rows*a.depth), take(rows*a.outCols), take(rows*keys), take(keys)

	for r := range rows {
		a.simd.Scale(queries[r*a.depth:], floatsAt(a.row(w, queryPart, first+r), a.depth), float32(a.Scale))
	}
	transposed := a.grid(w, keyPart, head, key)
	transposed.Row, transposed.Col = transposed.Col, transposed.Row
	a.multiplyThin(w, scores, queries, transposed, rows)
	for r := range rows {
		weights := scores[r*keys:][:keys]
		if len(a.parts) > maskPart {
			a.applyMask(weights, spare, a.row(w, maskPart, first+r), key)
		}
		if sum, peak := a.softmax(a.simd, weights); a.spans.parts > 1 {
			at := (first+r)*a.spans.parts + span
			w.floats(&a.sums.memory)[at], w.floats(&a.peaks.memory)[at] = sum, peak
		} else if !(sum > 0) {
			a.giveUp(weights)
		}
	}
	a.multiplyThin(w, results, scores, a.grid(w, valuePart, head, key), rows)
	for r := range rows {
		result := results[r*a.outCols:][:a.outCols]
		if a.spans.parts > 1 {
			copy(w.floats(&a.partials.memory)[((first+r)*a.spans.parts+span)*a.outCols:], result)
		} else {
			copy(floatsAt(a.row(w, outPart, first+r), a.outCols), result)
		}
	}
}

func (a *attentionInPlace) multiplyThin(w *worker, out, left []float32, right elem.Grid, rows int) {
	cols := len(out) / rows
	w.thin = simd.ThinProduct{A: left, B: right, Out: out, OutStride: cols, Rows: rows, Depth: len(left) / rows, Cols: cols}
	a.simd.MultiplyThin(&w.thin)
}

// softmax turns scores into weights, and returns what they were divided by and the largest score. Scores that have no
// softmax become zeros, which still carry a NaN in the values to the result. Their sum is 0 if all are masked, or else NaN.
func (a *attentionInPlace) softmax(set *simd.Set, scores []float32) (sum, peak float32) {
	if peak = set.Max(scores); math.IsInf(float64(peak), -1) {
		clear(scores)
		return 0, peak
	}
	if sum, _ = set.Exponentials(scores, scores); sum != sum {
		clear(scores)
		return sum, sum
	}
	set.Scale(scores, scores, 1/sum)
	return sum, peak
}

// giveUp sets the weights of a query whose scores, over all keys, have no softmax.
func (a *attentionInPlace) giveUp(zeros []float32) {
	if !a.ZeroNaN {
		zeros[0] = float32(math.NaN())
	}
}

// merge makes a query's result from those of its spans. The weight of each is its share of all the exponentials.
func (a *attentionInPlace) merge(w *worker, row int) {
	spans := a.spans.parts
	weights, sums := w.floats(&a.peaks.memory)[row*spans:][:spans], w.floats(&a.sums.memory)[row*spans:][:spans]
	set := w.forRow(a.simd, spans)
	if sum, _ := a.softmax(set, weights); sum > 0 {
		for i := range weights {
			weights[i] *= sums[i]
		}
		set.Scale(weights, weights, float32(1/set.Sum(weights)))
	} else {
		a.giveUp(weights)
	}
	out, piece := floatsAt(a.row(w, outPart, row), a.outCols), elem.As[float32](w.scratch)[:a.outCols]
	clear(out)
	w.inPieces(0, spans, a.outCols, func(first, end int) {
		partials := elem.Grid{Data: w.bytes(&a.partials.memory), Offset: (row*spans + first) * a.outCols, Row: a.outCols, Col: 1}
		a.multiplyThin(w, piece, weights[first:end], partials, 1)
		a.add(elem.Bytes(out), elem.Bytes(out), elem.Bytes(piece), nil)
	})
}
