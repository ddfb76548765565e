package ptx

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
	"github.com/kn/kn/shape"
)

// mostHeld is the most elements of a row that a thread keeps in registers. Longer rows are read again, from the cache.
const mostHeld = 16

// A row is the last axis of a view at one position on the others, which a team works on in f32.
type row struct {
	*kernel
	x             kernels.View
	length        shape.Size
	team, lanes   int
	first, member asm.Value     // the index of the row's first element, and the thread's place in the team
	held          [][]asm.Value // the thread's share, if it is in registers
}

// eachRow gives each row to a warp, a block or the largest block, by its length.
func (g *generator) eachRow(op ir.Op, x kernels.View, write func(*row)) {
	const largestBlock = 1024
	length := x.Shape[x.Rank()-1]
	form := func(team int) func() {
		return func() {
			g.eachItem(ir.Name(op), x.Shape[:x.Rank()-1].Count(), team, func(k *kernel, item, member asm.Value) {
				r := &row{k, x, length, team, g.commonLanes(4, length), item.Mul(k.size(length)), member, nil}
				r.hold()
				write(r)
			})
		}
	}
	g.ifAtLeast(shape.Fixed(asm.WarpSize*mostHeld), length, form(asm.WarpSize), func() {
		g.ifAtLeast(shape.Fixed(blockThreads*mostHeld), length, form(blockThreads), form(largestBlock))
	})
}

func (r *row) hold() {
	n, fixed := r.length.Int()
	if !fixed || n > r.team*mostHeld {
		return
	}
	for start := 0; start < n; start += r.team * r.lanes {
		column := r.member.MulAdd(r.lanes, start).Min(n - r.lanes)
		r.held = append(r.held, r.loadAs(dtype.F32, r.x, r.first.Add(column), r.lanes))
	}
}

// visit calls f on the thread's share of the row, in a loop that is unrolled so many times if there is one.
func (r *row) visit(unrolled int, f func(index asm.Value, values []asm.Value)) {
	step := r.team * r.lanes
	if r.held == nil {
		r.ForUnrolled(unrolled, r.member.Mul(r.lanes), r.size(r.length), step, func(column asm.Value) {
			index := r.first.Add(column)
			f(index, r.loadAs(dtype.F32, r.x, index, r.lanes))
		})
	}
	for i, values := range r.held {
		column := r.member.MulAdd(r.lanes, i*step)
		r.If(column.Lt(r.size(r.length)), func() { f(r.first.Add(column), values) })
	}
}

// total combines a term for each element of the row, and gives the whole team the result.
func (r *row) total(identity asm.Value, combine combiner, term func(asm.Value) asm.Value) asm.Value {
	total := r.Var(identity)
	r.visit(4, func(_ asm.Value, values []asm.Value) {
		for _, x := range values {
			total.Set(combine(total, term(x)))
		}
	})
	return r.acrossTeam(total, r.team, combine)
}

func (r *row) write(f func(asm.Value) asm.Value) {
	r.visit(1, func(index asm.Value, values []asm.Value) { r.finishFrom(dtype.F32, index, each(values, f)) })
}

// softmax lets the maximum skip a NaN, which reaches every result through the sum.
func (r *row) softmax(op ir.Softmax) {
	top := r.total(r.Const(asm.F32, math.Inf(-1)), asm.Value.Max, func(x asm.Value) asm.Value { return x })
	exp := func(x asm.Value) asm.Value { return calc.Exp(x.Sub(top)) }
	sum := r.total(r.Const(asm.F32, 0), asm.Value.Add, exp)
	if op.Log {
		logSum := calc.Log(sum)
		r.write(func(x asm.Value) asm.Value { return x.Sub(top).Sub(logSum) })
		return
	}
	scale := sum.Apply("rcp.rn")
	r.write(func(x asm.Value) asm.Value { return exp(x).Mul(scale) })
}

// normalize sums the mean in f64: in a row that is almost constant, its last bit shows in the result.
func (r *row) normalize(op ir.Normalize) {
	n := r.size(r.length)
	center := func(x asm.Value) asm.Value { return x }
	if op.Center {
		sum := r.total(r.Const(asm.F64, 0), asm.Value.Add, func(x asm.Value) asm.Value { return x.To(asm.F64) })
		mean := sum.Div(n.To(asm.F64)).To(asm.F32)
		center = func(x asm.Value) asm.Value { return x.Sub(mean) }
	}
	share := n.To(asm.F32).Apply("rcp.rn")
	meanSquare := r.total(r.Const(asm.F32, 0), asm.Value.Add, func(x asm.Value) asm.Value {
		x = center(x)
		return x.Mul(x).Mul(share)
	})
	scale := calc.Sqrt(meanSquare.Add(op.Epsilon)).Apply("rcp.rn")
	r.write(func(x asm.Value) asm.Value { return center(x).Mul(scale) })
}
