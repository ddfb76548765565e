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
		along := func(axis int, costPerElement float64, run func(w *worker, l *lanes, first, end int)) {
			l := &lanes{b.resolve(s.Args[0]), out, out.Dims[axis], array.Count(out.Dims[axis+1:])}
			b.addRanges(out.Len()/l.length, costPerElement*float64(out.Len()), func(w *worker, first, end int) { run(w, l, first, end) })
		}
		switch op := s.Op.(type) {
		case ir.Dim:
			b.addCount(out, b.Sizes.Int(op.Size))
		case ir.Iota:
			b.addCount(out, 0)
		case ir.Cumulative:
			loops := loopsFor[out.DType]
			along(op.Axis, 5, func(w *worker, l *lanes, first, end int) { loops.accumulate(w, l, op.Op, first, end) })
		case ir.ArgSort:
			const minRadix = 128
			sort := loopsFor[s.Args[0].DType].argSort
			if n, t := out.Dims[op.Axis], s.Args[0].DType; (t == dtype.F32 || t == dtype.I32) && n >= minRadix && n <= math.MaxInt32 {
				sort = radixSort
			}
			b.needScratch(2 * 8 * out.Dims[op.Axis])
			along(op.Axis, 100, func(w *worker, l *lanes, first, end int) { sort(w, l, op.Descending, first, end) })
		}
	}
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

func (loops loops[T, W]) accumulate(w *worker, l *lanes, op elem.BinaryOp, first, end int) {
	x, out := elem.As[T](w.array(&l.x).Bytes()), elem.As[T](w.array(&l.out).Bytes())
	for lane := first; lane < end; lane++ {
		at := l.start(lane)
		total := W(x[at])
		out[at] = x[at]
		for range l.length - 1 {
			w.spend(1)
			at += l.step
			total = loops.foldLine(op, total, x, at, 0, 1)
			out[at] = T(total)
		}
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

// radixSort is argSort for f32 and i32. It sorts words that hold a key above a position, a byte of the key at a time.
func radixSort(w *worker, l *lanes, descending bool, first, end int) {
	x, out := elem.As[uint32](w.array(&l.x).Bytes()), elem.As[int64](w.array(&l.out).Bytes())
	words, spare := elem.As[uint64](w.scratch)[:l.length], elem.As[uint64](w.scratch)[l.length:][:l.length]
	for lane := first; lane < end; lane++ {
		start := l.start(lane)
		var counts [4][256]int32
		for i := range words {
			w.spend(1)
			key := sortKey(x[start+i*l.step], l.x.DType, descending)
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

// sortKey returns a number that orders as the f32 or i32 in a word does, with both zeros alike and NaN last.
func sortKey(word uint32, t dtype.Type, descending bool) uint32 {
	if t == dtype.I32 {
		if descending {
			word = ^word
		}
		return word ^ 1<<31
	}
	x := math.Float32frombits(word)
	if descending {
		x = -x
	}
	switch bits := math.Float32bits(x); {
	case x != x:
		return math.MaxUint32
	case x < 0:
		return ^bits
	default:
		return bits | 1<<31
	}
}
