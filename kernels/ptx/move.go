package ptx

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
	"github.com/kn/kn/shape"
)

// An aroundAxis is a shape seen as [outer, length, inner].
type aroundAxis struct{ outer, length, inner shape.Size }

func around(s shape.Shape, axis int) aroundAxis {
	return aroundAxis{s[:axis].Count(), s[axis], s[axis+1:].Count()}
}

func (a aroundAxis) lines() shape.Size { return a.outer.Mul(a.inner) }

// locate returns the line along the axis that an element is on, and its position in that line.
func (k *kernel) locate(a aroundAxis, index asm.Value) (line, position asm.Value) {
	at := k.unravel(index, a.outer, a.length, a.inner)
	return at[0].MulAdd(k.size(a.inner), at[2]), at[1]
}

// indexOn is the reverse of locate.
func (k *kernel) indexOn(a aroundAxis, line, position asm.Value) asm.Value {
	at := k.unravel(line, a.outer, a.inner)
	return at[0].MulAdd(k.size(a.length), position).MulAdd(k.size(a.inner), at[1])
}

func (k *kernel) loadPosition(indices kernels.View, j asm.Value, size shape.Size) asm.Value {
	return k.position(k.loadAs(dtype.I64, indices, j, 1)[0], size)
}

func (g *generator) gather(op ir.Gather, x, indices kernels.View) {
	from := around(x.Shape, op.Axis)
	to := aroundAxis{from.outer, indices.Shape.Count(), from.inner}
	lanes := g.commonLanes(vectorLanes(x.DType), from.inner)
	g.eachResult("gather", lanes, func(k *kernel, index asm.Value) []asm.Value {
		line, j := k.locate(to, index)
		position := k.loadPosition(indices, j, from.length)
		values := k.vars(lanes, k.Const(calc.Held(x.DType), 0))
		k.If(position.Lt(k.size(from.length)), func() {
			for i, value := range k.load(x, k.indexOn(from, line, position), lanes) {
				values[i].Set(value)
			}
		})
		return values
	})
}

// scatter gives each element of the result a thread, which applies that element's updates in order. So it needs no
// atomics, and is deterministic. The threads find their updates by bisection, after a stable sort of the indices.
func (g *generator) scatter(op ir.Scatter, x, indices, updates kernels.View) {
	const fewestSorted = 17
	to, count := around(x.Shape, op.Axis), indices.Shape.Count()
	from := aroundAxis{to.outer, count, to.inner}
	target := func(k *kernel, _, j asm.Value) asm.Value { return k.loadPosition(indices, j, to.length) }

	// candidates visits, in order, at least those of the indices that mean a position.
	write := func(candidates func(k *kernel, position asm.Value, visit func(j asm.Value))) {
		g.eachResult("scatter", 1, func(k *kernel, index asm.Value) []asm.Value {
			line, position := k.locate(to, index)
			value := k.Var(k.load(x, index, 1)[0])
			candidates(k, position, func(j asm.Value) {
				update := k.load(updates, k.indexOn(from, line, j), 1)[0]
				if op.Combine != 0 {
					update = calc.Binary(op.Combine, x.DType, value, update)
				}
				value.Set(update)
			})
			return []asm.Value{value}
		})
	}
	g.ifAtLeast(count, shape.Fixed(fewestSorted), func() {
		sorted := g.sort(one, count, target, func(x, y asm.Value) asm.Value { return x.Lt(y) })
		write(func(k *kernel, position asm.Value, visit func(asm.Value)) {
			key := func(rank asm.Value) asm.Value { return target(k, k.Int(0), sorted(k, rank)) }
			first := k.bisect(k.Int(0), k.size(count), func(rank asm.Value) asm.Value { return key(rank).Lt(position) })
			end := k.bisect(first, k.size(count), func(rank asm.Value) asm.Value { return key(rank).Le(position) })
			k.For(first, end, 1, func(rank asm.Value) { visit(sorted(k, rank)) })
		})
	}, func() {
		write(func(k *kernel, position asm.Value, visit func(asm.Value)) {
			k.For(0, k.size(count), 1, func(j asm.Value) {
				k.If(target(k, k.Int(0), j).Eq(position), func() { visit(j) })
			})
		})
	})
}
