package cpu

import (
	"math"
	"math/bits"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

type reduction struct {
	op       elem.ReduceOp
	combine  elem.BinaryOp
	identity []byte
	simd     *simd.Set
	extremes elem.Loop // for a minimum or a maximum
	x, out   tensor
	kept     nest // over x and out
	reduced  nest // over x, from an offset of 0
}

func (p *program) prepareReduce(op ir.Reduce, s *kernels.Step) kernel {
	t := s.Args[0].DType
	combine, identity := elem.Add, elem.Scalar{DType: t}
	switch op.Op {
	case elem.ReduceProd:
		combine, identity = elem.Mul, elem.ScalarOf(true).Cast(t)
	case elem.ReduceMin, elem.ArgMin:
		combine, identity = elem.Min, elem.Highest(t)
	case elem.ReduceMax, elem.ArgMax:
		combine, identity = elem.Max, elem.Lowest(t)
	}
	keptAxes := array.OtherAxes(s.Args[0].Rank(), op.Axes)
	return func(b *binder) {
		r := &reduction{op: op.Op, combine: combine, identity: identity.Bytes(), simd: p.simd, x: b.resolve(s.Args[0]), out: b.resolve(s.Out)}
		kept, reduced, order := r.x, r.x, op.Axes
		kept.Array, reduced.Offset = r.x.Permute(keptAxes), 0
		if !op.Op.IsIndex() {
			order = memoryOrder(r.x, order)
		}
		r.kept, r.reduced = newNest(memoryOrder(r.out, array.Axes(len(keptAxes))), kept, r.out), newNest(order, reduced)
		if r.suitsColumns() {
			b.addColumnReduction(r)
			return
		} else if r.suitsTiles() {
			b.addTileReduction(r)
			return
		}
		if combine == elem.Min || combine == elem.Max {
			r.extremes = p.simd.Loop(ir.Binary{Op: combine}, t)
			b.needScratch(tileBytes)
		}
		reduce := loopsFor[t].reduce
		if n := r.reduced.count(); t == dtype.F32 && n > 0 && n <= lookEvery && n == r.reduced.inner() && r.reduced.step(0) == 1 && combine != elem.Mul {
			reduce = reduceLines
		}
		b.addRanges(r.kept.count(), float64(r.x.Len())/2+20*float64(r.kept.count()), func(w *worker, first, end int) {
			reduce(w, r, first, end)
		})
	}
}

// reduceLines is for float32 results that each come from one line in memory.
func reduceLines(w *worker, r *reduction, first, end int) {
	x, out, n := w.floats(&r.x.memory), w.bytes(&r.out.memory), r.reduced.count()
	results, step := elem.As[float32](out), r.kept.step(0)
	for first < end {
		run := min(r.kept.runFrom(first, end), ceilDiv(lookEvery, n))
		w.spend(run * n)
		for at, to, left := r.kept.at(0, first), r.kept.at(1, first), run; left > 0; at, to, left = at+step, to+1, left-1 {
			switch line := x[at:][:n]; r.op {
			case elem.ReduceSum:
				results[to] = float32(r.simd.Sum(line))
			case elem.ReduceMean:
				results[to] = float32(r.simd.Sum(line) / float64(n))
			case elem.ReduceMin:
				results[to] = r.simd.Min(line)
			case elem.ReduceMax:
				results[to] = r.simd.Max(line)
			case elem.ArgMin:
				elem.As[int64](out)[to] = int64(r.simd.Find(line, r.simd.Min(line)))
			default:
				elem.As[int64](out)[to] = int64(r.simd.Find(line, r.simd.Max(line)))
			}
		}
		first += run
	}
}

func (l loops[T, W]) reduce(w *worker, r *reduction, first, end int) {
	x, out, n := elem.As[T](w.bytes(&r.x.memory)), w.bytes(&r.out.memory), r.reduced.count()
	step := r.reduced.step(0)
	vectors := r.x.DType == dtype.F32 && step == 1 && r.combine != elem.Mul
	for i := first; i < end; i++ {
		start, total := r.kept.at(0, i), W(elem.As[T](r.identity)[0])
		if r.op.IsIndex() {
			elem.As[int64](out)[r.kept.at(1, i)] = int64(l.extreme(w, r, x, start))
			continue
		}
		for done := 0; done < n; {
			at, length := start+r.reduced.at(0, done), min(r.reduced.runFrom(done, n), lookEvery)
			done += length
			w.spend(length)
			if !vectors && r.extremes != nil && step == 1 {
				rest := elem.As[T](r.halve(w, elem.Bytes(x[at:][:length])))
				total = l.foldLine(r.combine, total, rest, 0, 1, len(rest))
				continue
			} else if !vectors {
				total = l.foldLine(r.combine, total, x, at, step, length)
				continue
			}
			switch line := w.floats(&r.x.memory)[at:][:length]; r.combine {
			case elem.Add:
				total += W(r.simd.Sum(line))
			case elem.Min:
				total = elem.Lesser(total, W(r.simd.Min(line)))
			default:
				total = elem.Larger(total, W(r.simd.Max(line)))
			}
		}
		if r.op == elem.ReduceMean && (n > 0 || r.x.DType.IsFloat()) {
			total /= W(n)
		}
		elem.As[T](out)[r.kept.at(1, i)] = T(total)
	}
}

// halve returns a short line with the same extreme. Meeting an element twice does no harm, so pieces may overlap.
func (r *reduction) halve(w *worker, line []byte) []byte {
	const short, long = 128, 2048 // bytes
	if len(line) < 2*short {
		return line
	}
	n := min(long, 1<<(bits.Len(uint(len(line)))-1))
	best := w.scratch[:n]
	r.extremes(best, line, line[len(line)-n:], nil)
	for at := n; at+n < len(line); at += n {
		r.extremes(best, best, line[at:], nil)
	}
	for ; n > short; n /= 2 {
		r.extremes(best[:n/2], best, best[n/2:], nil)
	}
	return best[:n]
}

// extreme returns the position of the first NaN, or else of the first largest or smallest element.
func (loops[T, W]) extreme(w *worker, r *reduction, x []T, start int) int {
	n, step, largest := r.reduced.count(), r.reduced.step(0), r.op == elem.ArgMax
	best, where := x[start], 0
	for position := 0; position < n; {
		at := start + r.reduced.at(0, position)
		length := min(r.reduced.runFrom(position, n), lookEvery)
		w.spend(length)
		for range length {
			switch v := x[at]; {
			case v != v:
				return position
			case largest && v > best, !largest && v < best:
				best, where = v, position
			}
			at, position = at+step, position+1
		}
	}
	return where
}

// suitsColumns reports whether neighbouring results come from neighbouring elements, as in a global pool.
func (r *reduction) suitsColumns() bool {
	const minCols = 8
	return r.x.DType == dtype.F32 && r.x.Len() > 0 && !r.op.IsIndex() && (r.combine == elem.Add || r.combine == elem.Max) &&
		r.kept.step(0) == 1 && r.kept.step(1) == 1 && r.kept.inner() >= minCols
}

// addColumnReduction pools a batch of rows at a time, which also keeps the rounding of a long sum small.
func (b *binder) addColumnReduction(r *reduction) {
	const leastBatch, mostBatch = 16, 64
	kind, n := simd.SumPool, r.reduced.count()
	// As many batches as each has rows make the chains of additions shortest.
	batch := min(max(int(math.Ceil(math.Sqrt(float64(n)))), leastBatch), mostBatch)
	if r.combine == elem.Max {
		kind = simd.MaxPool
	}
	pool, combine := b.simd.Window(dtype.F32), b.simd.Loop(ir.Binary{Op: r.combine}, dtype.F32)
	b.needTaps(batch)
	b.needScratch(2 * 4 * tileElements)
	cols, _ := r.kept.removeInner()
	cost := float64(r.x.Len()) / 4
	parts := splitBy(cols, lineFloats, tileElements, ceilDiv(b.chunksFor(cost), r.kept.count()))
	b.addRanges(r.kept.count()*parts.parts, cost, func(w *worker, first, end int) {
		for i := first; i < end; i++ {
			col, endCol := parts.part(i % parts.parts)
			out := w.floats(&r.out.memory)[r.kept.at(1, i/parts.parts):][col:endCol]
			part, group := w.scratch[:4*len(out)], w.scratch[4*tileElements:][:4*len(out)]
			k := &w.window
			*k = simd.Window{Kind: kind, In: w.bytes(&r.x.memory), Pixels: 1, Channels: len(out), Divisor: 1}
			k.InOffset = r.kept.at(0, i/parts.parts) + col
			elem.Fill(elem.Bytes(out), r.identity)
			for done := 0; done < n; {
				k.Out = group
				for endGroup := min(n, done+batch*batch); done < endGroup; done += len(k.Taps) {
					k.Taps = w.taps[:min(batch, n-done)]
					w.spend(len(k.Taps) * ceilDiv(len(out), 4))
					r.reduced.fill(w.rows[:len(k.Taps)], 0, done)
					for j := range k.Taps {
						k.Taps[j] = simd.Tap{In: w.rows[j]}
					}
					if pool(k); done%(batch*batch) > 0 {
						combine(group, group, part, nil)
					}
					k.Out = part
				}
				combine(elem.Bytes(out), elem.Bytes(out), group, nil)
			}
			if r.op == elem.ReduceMean {
				for j := range out {
					out[j] /= float32(n)
				}
			}
		}
	})
}
