package eval

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

func (e *evaluator) concat(op ir.Concat, out array.Array, parts []array.Array) {
	start := 0
	for _, part := range parts {
		e.copy(out.Slice(op.Axis, start, part.Dims[op.Axis], 1), part)
		start += part.Dims[op.Axis]
	}
}

func (e *evaluator) pad(before []int, out, x, value array.Array) {
	e.copy(out, value.Broadcast(out.Dims))
	for axis, start := range before {
		out = out.Slice(axis, start, x.Dims[axis], 1)
	}
	e.copy(out, x)
}

// eachIndexed pairs each run of the indexed tensor, beyond the axis, with its run of the gathered one.
func (e *evaluator) eachIndexed(axis int, indexed, indices, gathered array.Array, visit func(indexed, gathered []byte)) {
	n, run := indexed.Dims[axis], array.Count(indexed.Dims[axis+1:])*indexed.DType.Size()
	table, rest := indexed.Bytes(), gathered.Bytes()
	list := elem.As[int64](e.convert(indices, dtype.I64).Bytes())
	for outer := range array.Count(indexed.Dims[:axis]) {
		for _, index := range list {
			position, err := ir.Position(index, n)
			ir.Must(0, backend.Fault(err))
			for piece := range slices.Chunk(table[(outer*n+position)*run:][:run], slab) {
				e.spend(len(piece))
				visit(piece, rest[:len(piece)])
				rest = rest[len(piece):]
			}
		}
	}
}

func (e *evaluator) gather(op ir.Gather, out, x, indices array.Array) {
	e.eachIndexed(op.Axis, e.convert(x, x.DType), indices, out, func(from, to []byte) { copy(to, from) })
}

func (e *evaluator) scatter(op ir.Scatter, out, x, indices, updates array.Array) {
	e.copy(out, x)
	apply := func(to, update []byte) { copy(to, update) }
	if op.Combine != 0 {
		combine := elem.Binary(op.Combine, x.DType)
		apply = func(to, update []byte) { combine(to, to, update, nil) }
	}
	e.eachIndexed(op.Axis, out, indices, e.convert(updates, updates.DType), apply)
}
