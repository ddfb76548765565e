package ref

import (
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
)

func concat(op ir.Concat, out array.Array, parts []array.Array) {
	start := 0
	for _, part := range parts {
		array.Copy(out.Slice(op.Axis, start, part.Dims[op.Axis], 1), part)
		start += part.Dims[op.Axis]
	}
}

func pad(before []int, out, x, value array.Array) {
	elem.Fill(out.Data, value.At(0).Bytes())
	for axis, start := range before {
		out = out.Slice(axis, start, x.Dims[axis], 1)
	}
	array.Copy(out, x)
}

// eachIndexed pairs each run of the indexed tensor, beyond the axis, with its run of the gathered one.
func eachIndexed(axis int, indexed, indices, gathered array.Array, visit func(indexed, gathered []byte)) {
	n, run := indexed.Dims[axis], array.Count(indexed.Dims[axis+1:])*indexed.DType.Size()
	table, rest := indexed.Bytes(), gathered.Bytes()
	list := ir.Must(array.Values[int64](indices))
	for outer := range array.Count(indexed.Dims[:axis]) {
		for _, index := range list {
			position, err := ir.Position(index, n)
			ir.Must(0, backend.Fault(err))
			visit(table[(outer*n+position)*run:][:run], rest[:run])
			rest = rest[run:]
		}
	}
}

func gather(op ir.Gather, out, x, indices array.Array) {
	eachIndexed(op.Axis, ir.Must(x.Dense()), indices, out, func(from, to []byte) { copy(to, from) })
}

func scatter(op ir.Scatter, out, x, indices, updates array.Array) {
	array.Copy(out, x)
	apply := func(to, update []byte) { copy(to, update) }
	if op.Combine != 0 {
		combine := elem.Binary(op.Combine, x.DType)
		apply = func(to, update []byte) { combine(to, to, update, nil) }
	}
	eachIndexed(op.Axis, out, indices, ir.Must(updates.Dense()), apply)
}
