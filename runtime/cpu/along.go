package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// An along pairs each element of a list with the element of a table that its index picks. All may have any strides.
type along struct {
	table, indices, list tensor
	loops                nest // over those three, of which the table stands still on the axis
	size, stride         int  // of the table's axis
	toTable              bool
	combine              elem.BinaryOp
	combineRun           elem.Loop
}

func (p *program) prepareAlong(s *kernels.Step) kernel {
	scatter, scatters := s.Op.(ir.ScatterAlong)
	gather, _ := s.Op.(ir.GatherAlong)
	loops := loopsFor[s.Out.DType]
	return func(b *binder) {
		x, out := b.resolve(s.Args[0]), b.resolve(s.Out)
		a, axis := &along{table: x, indices: b.resolve(s.Args[1]), list: out}, gather.Axis
		if scatters {
			a.table, a.list, a.toTable, a.combine, axis = out, b.resolve(s.Args[2]), true, scatter.Combine, scatter.Axis
			b.addCopy(out, x)
		}
		if a.combine != 0 {
			a.combineRun = p.simd.Loop(ir.Binary{Op: a.combine}, x.DType)
		}
		still := a.table
		a.size, a.stride = still.Dims[axis], still.Strides[axis]
		still.Dims, still.Strides = a.list.Dims, slices.Clone(still.Strides)
		still.Strides[axis] = 0
		a.loops = newNest(array.Axes(len(x.Dims)), still, a.indices, a.list)
		items, each := a.list.Len(), 1
		if scatters { // updates of one element must be applied in order, so one thread has all of an outer position
			items, each = array.Count(a.list.Dims[:axis]), array.Count(a.list.Dims[axis:])
		}
		b.addRanges(items, 3*float64(a.list.Len()), func(w *worker, first, end int) { loops.along(w, a, first*each, end*each) })
	}
}

func (l loops[T, W]) along(w *worker, a *along, first, end int) {
	for first < end {
		n := min(a.loops.runFrom(first, end), lookEvery)
		w.spend(n)
		var err error
		if a.indices.DType == dtype.I32 {
			err = runAlong[T, int32](w, a, first, n)
		} else {
			err = runAlong[T, int64](w, a, first, n)
		}
		if err != nil {
			w.fail(backend.Fault(err))
			return
		}
		first += n
	}
}

// runAlong does n elements within the innermost loop.
func runAlong[T elem.Number, I int32 | int64](w *worker, a *along, first, n int) error {
	table, list, indices := elem.As[T](w.bytes(&a.table.memory)), elem.As[T](w.bytes(&a.list.memory)), elem.As[I](w.bytes(&a.indices.memory))
	row, index, item := a.loops.at(0, first), a.loops.at(1, first), a.loops.at(2, first)
	rowStep, indexStep, itemStep := a.loops.step(0), a.loops.step(1), a.loops.step(2)
	switch {
	case indexStep == 0 && rowStep != 0 && (a.combine == 0 || rowStep == 1 && itemStep == 1): // one index for a whole run, as a graph network has
		position, err := ir.Position(int64(indices[index]), a.size)
		if err != nil {
			return err
		}
		row += position * a.stride
		run, items := elem.Grid{Data: elem.Bytes(table), Offset: row, Col: rowStep}, elem.Grid{Data: elem.Bytes(list), Offset: item, Col: itemStep}
		switch width := a.list.DType.Size(); {
		case !a.toTable:
			elem.CopyGrid(width, items, run, 1, n)
		case a.combine == 0:
			elem.CopyGrid(width, run, items, 1, n)
		default:
			sums := elem.Bytes(table[row:][:n])
			a.combineRun(sums, sums, elem.Bytes(list[item:]), nil)
		}
		return nil
	case !a.toTable && rowStep == 0 && a.stride == 1 && indexStep == 1 && itemStep == 1:
		return pick(list[item:][:n], table[row:][:a.size], indices[index:][:n])
	}
	for ; n > 0; n, row, index, item = n-1, row+rowStep, index+indexStep, item+itemStep {
		position := int(indices[index])
		if uint64(indices[index]) >= uint64(a.size) {
			var err error
			if position, err = ir.Position(int64(indices[index]), a.size); err != nil {
				return err
			}
		}
		if element := &table[row+position*a.stride]; a.toTable {
			*element = combined(a.combine, *element, list[item])
		} else {
			list[item] = *element
		}
	}
	return nil
}

// pick gathers single elements, as along the last axis, where a call for each would cost the most.
func pick[T any, I int32 | int64](out, row []T, indices []I) error {
	for i, index := range indices[:len(out)] {
		if uint64(index) < uint64(len(row)) {
			out[i] = row[index]
		} else if position, err := ir.Position(int64(index), len(row)); err == nil {
			out[i] = row[position]
		} else {
			return err
		}
	}
	return nil
}
