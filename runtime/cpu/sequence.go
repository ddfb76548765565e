package cpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// lanes are the lines along one axis of two dense tensors of one shape.
type lanes struct {
	x, out       tensor
	length, step int
}

func (l *lanes) start(lane int) int { return lane/l.step*l.length*l.step + lane%l.step }

// prepareSequence prepares the operations that count or go along an axis in order.
func prepareSequence(s *kernels.Step) kernel {
	return func(b *binder) {
		out := b.resolve(s.Out)
		lanesAlong := func(axis int) *lanes {
			return &lanes{b.resolve(s.Args[0]), out, out.Dims[axis], array.Count(out.Dims[axis+1:])}
		}
		switch op := s.Op.(type) {
		case ir.Dim:
			b.addCount(out, b.Sizes.Int(op.Size))
		case ir.Iota:
			b.addCount(out, 0)
		case ir.Cumulative:
			loops, l := loopsFor[out.DType], lanesAlong(op.Axis)
			if b.needScratch(2 * tileBytes); out.DType == dtype.F32 && l.step >= lineFloats {
				b.addRunningTotals(l, op.Op)
				return
			}
			b.addRanges(out.Len()/l.length, 2*float64(out.Len()), func(w *worker, first, end int) { loops.accumulate(w, l, op.Op, first, end) })
		case ir.ArgSort:
			b.addSort(lanesAlong(op.Axis), op.Descending)
		}
	}
}

func (b *binder) addSort(l *lanes, descending bool) {
	const minRadix = 48
	sort := loopsFor[l.x.DType].argSort
	if t := l.x.DType; (t == dtype.F32 || t == dtype.I32 || t == dtype.I64) && l.length >= minRadix && l.length <= math.MaxInt32 {
		sort = radixSort
	}
	b.needScratch(2 * 8 * l.length)
	b.addRanges(l.x.Len()/l.length, 100*float64(l.x.Len()), func(w *worker, first, end int) { sort(w, l, descending, first, end) })
}

// addCount fills out with from, from+1, and so on.
func (b *binder) addCount(out tensor, from int) {
	b.addRanges(out.Len(), float64(out.Len()), func(w *worker, first, end int) {
		numbers := elem.As[int64](w.array(&out).Bytes())
		w.inPieces(first, end, 1, func(first, end int) {
			for i := first; i < end; i++ {
				numbers[i] = int64(from + i)
			}
		})
	})
}

// addRunningTotals is accumulate for f32 with vectors of lanes.
func (b *binder) addRunningTotals(l *lanes, op elem.BinaryOp) {
	widen, narrow := b.simd.Loop(ir.Cast{To: dtype.F64}, dtype.F32), b.simd.Loop(ir.Cast{To: dtype.F32}, dtype.F64)
	combine := b.simd.Loop(ir.Binary{Op: op}, dtype.F64)
	b.addRanges(l.out.Len()/l.length, float64(l.out.Len()), func(w *worker, first, end int) {
		x, out := w.array(&l.x).Bytes(), w.array(&l.out).Bytes()
		var n int
		for ; first < end; first += n {
			n = min(end-first, l.step-first%l.step, tileElements)
			totals, terms := w.scratch[:8*n], w.scratch[tileBytes:][:8*n]
			for row, at := 0, 4*l.start(first); row < l.length; row, at = row+1, at+4*l.step {
				if w.spend(n); row == 0 {
					widen(totals, x[at:], nil, nil)
				} else {
					widen(terms, x[at:], nil, nil)
					combine(totals, totals, terms, nil)
				}
				narrow(out[at:][:4*n], totals, nil, nil)
			}
		}
	})
}

// accumulate takes neighbouring lanes together, so that it goes through memory in order.
func (loops[T, W]) accumulate(w *worker, l *lanes, op elem.BinaryOp, first, end int) {
	x, out := elem.As[T](w.array(&l.x).Bytes()), elem.As[T](w.array(&l.out).Bytes())
	for ; first < end && l.step == 1 && l.length <= lookEvery; first++ {
		w.spend(l.length)
		at := first * l.length
		out[at] = x[at]
		runAlongLine(op, W(x[at]), out[at+1:at+l.length], x[at+1:])
	}
	var n int
	for ; first < end; first += n {
		n = min(end-first, l.step-first%l.step, tileElements)
		start, totals := l.start(first), elem.As[W](w.scratch)[:n]
		for i := range totals {
			totals[i], out[start+i] = W(x[start+i]), x[start+i]
		}
		w.inPieces(1, l.length, n, func(row, endRow int) {
			if l.step == 1 {
				totals[0] = runAlongLine(op, totals[0], out[start+row:start+endRow], x[start+row:])
				return
			}
			for at := start + row*l.step; row < endRow; row, at = row+1, at+l.step {
				runAcrossLines(op, totals, out[at:], x[at:])
			}
		})
	}
}

func runAlongLine[T, W elem.Number](op elem.BinaryOp, total W, out, x []T) W {
	for i, v := range x[:len(out)] {
		if op == elem.Add {
			total += W(v)
		} else {
			total = combined(op, total, W(v))
		}
		out[i] = T(total)
	}
	return total
}

func runAcrossLines[T, W elem.Number](op elem.BinaryOp, totals []W, out, x []T) {
	out, x = out[:len(totals)], x[:len(totals)]
	if op == elem.Add {
		for i, total := range totals {
			total += W(x[i])
			totals[i], out[i] = total, T(total)
		}
		return
	}
	for i, total := range totals {
		total = combined(op, total, W(x[i]))
		totals[i], out[i] = total, T(total)
	}
}

func (loops[T, W]) argSort(w *worker, l *lanes, descending bool, first, end int) {
	x, out := elem.As[T](w.array(&l.x).Bytes()), elem.As[int64](w.array(&l.out).Bytes())
	order := elem.As[int](w.scratch)[:l.length]
	for lane := first; lane < end; lane++ {
		start := l.start(lane)
		for i := range order {
			w.spend(1)
			order[i] = i
		}
		slices.SortFunc(order, func(i, j int) int {
			w.spend(1)
			a, b := x[start+i*l.step], x[start+j*l.step]
			if descending || a != a || b != b { // cmp.Compare puts NaN first
				a, b = b, a
			}
			return cmp.Or(cmp.Compare(a, b), i-j)
		})
		for i, position := range order {
			w.spend(1)
			out[start+i*l.step] = int64(position)
		}
	}
}

// radixSort is argSort for f32, i32, and i64 that would fit in i32. It sorts words that hold a key above a position, a byte of the key at a time.
func radixSort(w *worker, l *lanes, descending bool, first, end int) {
	x, out := elem.As[uint32](w.array(&l.x).Bytes()), elem.As[int64](w.array(&l.out).Bytes())
	stride := l.x.DType.Size() / 4 // the low word of an i64 comes first
	words, spare := elem.As[uint64](w.scratch)[:l.length], elem.As[uint64](w.scratch)[l.length:][:l.length]
	for lane := first; lane < end; lane++ {
		start := l.start(lane)
		if stride == 2 && !fitsWords(w, l, start) {
			loops[int64, int64]{}.argSort(w, l, descending, lane, lane+1)
			continue
		}
		var counts [4][256]int32
		for i := range words {
			w.spend(1)
			key := sortKey(x[(start+i*l.step)*stride], l.x.DType, descending)
			words[i] = uint64(key)<<32 | uint64(i)
			for digit := range counts {
				counts[digit][byte(key>>(8*digit))]++
			}
		}
		for digit := range counts {
			places, next := &counts[digit], int32(0)
			for value, count := range places {
				places[value], next = next, next+count
			}
			for piece := range slices.Chunk(words, lookEvery) {
				w.spend(len(piece))
				for _, word := range piece {
					value := byte(word >> (32 + 8*digit))
					spare[places[value]] = word
					places[value]++
				}
			}
			words, spare = spare, words
		}
		for i, word := range words {
			w.spend(1)
			out[start+i*l.step] = int64(uint32(word))
		}
	}
}

func fitsWords(w *worker, l *lanes, start int) bool {
	x := elem.As[int64](w.array(&l.x).Bytes())
	for i := range l.length {
		if w.spend(1); int64(int32(x[start+i*l.step])) != x[start+i*l.step] {
			return false
		}
	}
	return true
}

// sortKey returns a number that orders as the f32 or i32 in a word does, with both zeros alike and NaN last.
func sortKey(word uint32, t dtype.Type, descending bool) uint32 {
	if t != dtype.F32 {
		if descending {
			word = ^word
		}
		return word ^ 1<<31
	}
	x := math.Float32frombits(word)
	if descending {
		x = -x
	}
	return elem.SortKey(x)
}
