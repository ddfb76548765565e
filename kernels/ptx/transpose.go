package ptx

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
	"github.com/kn/kn/shape"
)

// A crossing is an operand of a map that lies across the result. The result is counted through as
// [outer, down, between, across]: its own neighbours differ in across, and those of the operand in down.
type crossing struct {
	operand                      int
	outer, down, between, across shape.Size
}

func (g *generator) findCrossing() (c crossing, found bool) {
	for i, v := range g.step.Operands {
		runs := v.Permute(g.order).Runs()
		unit := slices.IndexFunc(runs, func(r kernels.Run) bool { return r.Stride == one })
		if unit < 1 || runs[0].Stride == zero {
			continue
		}
		count := func(runs []kernels.Run) shape.Size {
			n := one
			for _, r := range runs {
				n = n.Mul(r.Size)
			}
			return n
		}
		return crossing{i, count(runs[unit+1:]), runs[unit].Size, count(runs[1:unit]), runs[0].Size}, true
	}
	return c, false
}

// transpose writes a map that turns square tiles of an operand in shared memory, so that a warp both reads and writes
// neighbours.
func (g *generator) transpose(c crossing) {
	const side, warps = asm.WarpSize, 4
	v := g.step.Operands[c.operand].Permute(g.order)
	grid := shape.Shape{c.outer, c.between, ir.CeilDiv(c.down, side), ir.CeilDiv(c.across, side)}
	g.kernel("transpose", warps*side, grid.Count(), func(k *kernel) {
		at := k.unravel(k.Block(), grid...)
		top, left, down, across := at[2].Mul(side), at[3].Mul(side), k.size(c.down), k.size(c.across)
		index := func(row, column asm.Value) asm.Value {
			return at[0].MulAdd(down, row).MulAdd(k.size(c.between), at[1]).MulAdd(across, column)
		}
		held := calc.Held(v.DType)
		shared := k.Shared(side * (side + 1) * held.Bytes())
		cell := func(row, column asm.Value) asm.Address {
			return shared.Index(row.MulAdd(side+1, column), held.Bytes())
		}
		warp, lane := k.Thread().DivMod(side)
		var values []asm.Value
		for i := 0; i < side; i += warps {
			row, column := top.Add(lane).Min(down.Sub(1)), left.Add(warp).Add(i).Min(across.Sub(1))
			values = append(values, k.load(v, index(row, column), 1)[0])
		}
		for i, value := range values {
			cell(lane, warp).Plus(i * warps * held.Bytes()).Store(value)
		}
		k.Barrier()
		k.If(left.Add(lane).Lt(across), func() {
			k.For(warp, down.Sub(top).Min(side), warps, func(row asm.Value) {
				turned := map[int][]asm.Value{c.operand: {cell(row, lane).Load(held)}}
				k.finishWith(index(top.Add(row), left.Add(lane)), 1, nil, turned)
			})
		})
	})
}
