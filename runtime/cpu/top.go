package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// prepareTopK keeps the best so far in a heap, whose worst member most elements fail to beat.
func (p *program) prepareTopK(op ir.TopK, s *kernels.Step) kernel {
	loops := loopsFor[s.Args[0].DType]
	return func(b *binder) {
		x, out := b.resolve(s.Args[0]), b.resolve(s.Out)
		l := &lanes{x, out, x.Dims[op.Axis], array.Count(x.Dims[op.Axis+1:])}
		count := out.Dims[op.Axis]
		const mostForAHeap = 16
		if count > max(mostForAHeap, l.length/mostForAHeap) {
			l.out = b.temporary(dtype.I64, x.Dims, len(x.Dims)-1)
			b.addSort(l, op.Descending)
			b.addCopy(out, tensor{l.out.Slice(op.Axis, 0, count, 1), l.out.memory})
			return
		}
		if x.DType == dtype.F32 && count <= fewest && l.length <= 128*count {
			b.addRanges(x.Len()/l.length, 8*float64(x.Len()), func(w *worker, first, end int) { topFew(w, l, op.Descending, first, end, count) })
			return
		}
		b.needScratch(2 * 8 * count)
		b.addRanges(x.Len()/l.length, float64(x.Len())+200*float64(out.Len()), func(w *worker, first, end int) {
			for lane := first; lane < end; lane++ {
				loops.top(w, p.simd, l, op.Descending, lane, count)
			}
		})
	}
}

const fewest = 4

// topFew serves short lanes of f32, where so many elements enter the best few that branches would be mispredicted.
// It passes words that have an element's key above its position through a chain of minima and maxima.
func topFew(w *worker, l *lanes, descending bool, first, end, count int) {
	x, out, sign := elem.As[float32](w.array(&l.x).Bytes()), elem.As[int64](w.array(&l.out).Bytes()), float32(1-2*asInt(descending))
	for lane := first; lane < end; lane++ {
		w.spend(l.length)
		outer, inner := lane/l.step, lane%l.step
		best := leastFew(x[outer*l.length*l.step+inner:], l.length, l.step, sign)
		for i, word := range best[:count] {
			out[(outer*count+i)*l.step+inner] = int64(uint32(word))
		}
	}
}

func leastFew(x []float32, n, step int, sign float32) [fewest]uint64 {
	a, b, c, d := ^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)
	for i := range n {
		word := uint64(elem.SortKey(x[i*step]*sign))<<32 | uint64(i)
		a, b, c, d = min(a, word), min(b, max(a, word)), min(c, max(b, word)), min(d, max(c, word))
	}
	return [fewest]uint64{a, b, c, d}
}

// A ranked is an element and its position.
type ranked[T elem.Number] struct {
	value    T
	position int
}

// A podium is a heap whose root comes last in the order of an ir.ArgSort.
type podium[T elem.Number] struct {
	members    []ranked[T]
	descending bool
}

func (p *podium[T]) precedes(a, b ranked[T]) bool {
	switch {
	case a.value > b.value:
		return p.descending
	case a.value < b.value:
		return !p.descending
	case (a.value != a.value) != (b.value != b.value):
		return b.value != b.value
	}
	return a.position < b.position
}

// sink puts a member at a place, or below it.
func (p *podium[T]) sink(at int, member ranked[T]) {
	for child := 2*at + 1; child < len(p.members); at, child = child, 2*child+1 {
		if child+1 < len(p.members) && p.precedes(p.members[child], p.members[child+1]) {
			child++
		}
		if !p.precedes(member, p.members[child]) {
			break
		}
		p.members[at] = p.members[child]
	}
	p.members[at] = member
}

// offer goes through the elements of a lane from first to end.
func (p *podium[T]) offer(x []T, step, first, end int) {
	worst, descending := p.members[0].value, p.descending
	for i, at := first, first*step; i < end; i, at = i+1, at+step {
		if v := x[at]; descending && v <= worst || !descending && v >= worst || v != v {
			continue
		}
		p.sink(0, ranked[T]{x[at], i})
		worst = p.members[0].value
	}
}

func (loops[T, W]) top(w *worker, set *simd.Set, l *lanes, descending bool, lane, count int) {
	x := elem.As[T](w.array(&l.x).Bytes())[l.start(lane):]
	p := podium[T]{elem.As[ranked[T]](w.scratch)[:count], descending}
	for i := count - 1; i >= 0; i-- {
		w.spend(1)
		p.sink(i, ranked[T]{x[i*l.step], i})
	}
	const block = 128
	for first := count; first < l.length; first += block {
		end := min(first+block, l.length)
		w.spend(4 * block)
		if l.x.DType == dtype.F32 && l.step == 1 && first > block*count { // by now, most blocks hold nothing better
			line, worst := elem.As[float32](elem.Bytes(x[first:end])), float32(p.members[0].value)
			if descending && set.Max(line) <= worst || !descending && set.Min(line) >= worst {
				continue
			}
		}
		p.offer(x, l.step, first, end)
	}
	out := elem.As[int64](w.array(&l.out).Bytes())[lane/l.step*count*l.step+lane%l.step:]
	for last := count - 1; last >= 0; last-- {
		w.spend(4)
		member := p.members[last]
		if out[last*l.step], p.members = int64(p.members[0].position), p.members[:last]; last > 0 {
			p.sink(0, member)
		}
	}
}
