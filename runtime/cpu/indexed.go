package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// An indexing pairs the runs of a table [outer][size][run] with those of a list [outer][indices][run].
type indexing struct {
	table, indices, list tensor
	size, runBytes       int
	toTable              bool
	combine              elem.Loop // or nil to replace
}

func (p *program) prepareIndexed(s *kernels.Step) kernel {
	scatter, scatters := s.Op.(ir.Scatter)
	gather, _ := s.Op.(ir.Gather)
	return func(b *binder) {
		x, out := b.resolve(s.Args[0]), b.resolve(s.Out)
		in, axis := &indexing{table: x, indices: b.resolve(s.Args[1]), list: out}, gather.Axis
		if scatters {
			in.table, in.list, in.toTable, axis = out, b.resolve(s.Args[2]), true, scatter.Axis
			if scatter.Combine != 0 {
				in.combine = p.simd.Loop(ir.Binary{Op: scatter.Combine}, x.DType)
			}
			b.addCopy(out, x)
		}
		in.size, in.runBytes = x.Dims[axis], array.Count(x.Dims[axis+1:])*x.DType.Size()
		outer, count := array.Count(x.Dims[:axis]), in.indices.Len()
		cost := float64(outer*count) * float64(8+in.runBytes/8)
		if scatters { // updates with one index must be applied in order, so one thread has all of an outer position
			b.addRanges(outer*min(count, 1), cost, func(w *worker, first, end int) { in.run(w, first*count, end*count) })
		} else {
			b.addRanges(outer*count, cost, in.run)
		}
	}
}

func (in *indexing) run(w *worker, first, end int) {
	w.inPieces(first, end, 1+in.runBytes/16, func(first, end int) {
		if in.indices.DType == dtype.I32 {
			runIndexing[int32](w, in, first, end)
		} else {
			runIndexing[int64](w, in, first, end)
		}
	})
}

// move does one run, or a piece of it.
func (in *indexing) move(row, item []byte) {
	switch {
	case in.combine != nil:
		in.combine(row, row, item, nil)
	case in.toTable:
		copy(row, item)
	default:
		copy(item, row)
	}
}

func runIndexing[I int32 | int64](w *worker, in *indexing, first, end int) {
	table, list, n := w.array(&in.table).Bytes(), w.array(&in.list).Bytes(), in.runBytes
	indices := elem.As[I](w.array(&in.indices).Bytes())
	switch {
	case in.toTable:
	case n == 1:
		gatherSingles[uint8](w, list, table, indices, in.size, first, end)
		return
	case n == 2 && in.list.DType.Size() == n:
		gatherSingles[uint16](w, list, table, indices, in.size, first, end)
		return
	case n == 4 && in.list.DType.Size() == n:
		gatherSingles[uint32](w, list, table, indices, in.size, first, end)
		return
	case n == 8 && in.list.DType.Size() == n:
		gatherSingles[uint64](w, list, table, indices, in.size, first, end)
		return
	}
	outer, next := first/len(indices), first%len(indices)
	for i := first; i < end; i++ {
		position, err := ir.Position(int64(indices[next]), in.size)
		if err != nil {
			w.fail(backend.Fault(err))
			return
		}
		const piece = 8 * lookEvery
		row, item := table[(outer*in.size+position)*n:][:n], list[i*n:][:n]
		for ; len(row) > piece; row, item = row[piece:], item[piece:] {
			w.look()
			in.move(row[:piece], item[:piece])
		}
		in.move(row, item)
		if next++; next == len(indices) {
			outer, next = outer+1, 0
		}
	}
}

// gatherSingles is the gather of single elements, as along the last axis.
func gatherSingles[T elem.Integer, I int32 | int64](w *worker, listBytes, tableBytes []byte, indices []I, size, first, end int) {
	list, table := elem.As[T](listBytes), elem.As[T](tableBytes)
	for first < end {
		picks := indices[first%len(indices):]
		out := list[first:][:min(len(picks), end-first)]
		if err := pick(out, table[first/len(indices)*size:][:size], picks); err != nil {
			w.fail(backend.Fault(err))
			return
		}
		first += len(out)
	}
}
