package ptx

import (
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/shape"
)

// layouts returns how the tiles of a product's factors lie in shared memory.
func (t Tiling) layouts(p product) (a, b tileLayout) {
	held := p.sumType
	if t.Unit == Halves || t.Unit == Warpgroups {
		held = p.a.DType
	}
	return layOutTile(t.Unit, held, t.Rows, t.Depth, p.a.alongDepth), layOutTile(t.Unit, held, t.Columns, t.Depth, p.b.alongDepth)
}

// sharedBytes is what a block needs: for its pipeline, and then to unload.
func (t Tiling) sharedBytes(p product) int {
	a, b := t.layouts(p)
	return max(t.Sets*(a.bytes()+b.bytes()), t.Rows*t.unloadPitch()*p.sumType.Size())
}

// tiled writes the kernel that gives each part of each tile to a block.
func (g *generator) tiled(name string, p product, t Tiling, s split) {
	// Blocks that run at once should share operands. So where a row of tiles is long, they go down a band of rows first.
	const longRow, mostInBand = 16, 8
	down, across := ir.CeilDiv(p.a.lines, t.Rows), ir.CeilDiv(p.b.lines, t.Columns)
	bands, inBand := down, one
	if !shape.Fixed(longRow).AtLeast(across) {
		bands = ir.CeilDiv(down, mostInBand)
		inBand = ceilDiv(down, bands)
	}
	grid := shape.Shape{s.parts, p.batches, bands, across, inBand}
	g.kernel(name+"_"+t.String(), t.threads(), grid.Count(), func(k *kernel) {
		k.MinBlocks = t.Resident
		at := k.unravel(k.Block(), grid...)
		part, batch := at[0], at[1]
		firstRow, firstColumn := at[2].MulAdd(k.size(inBand), at[4]).Mul(t.Rows), at[3].Mul(t.Columns)
		rows := k.size(p.a.lines).Sub(firstRow)
		k.If(rows.Gt(0), func() {
			start, end := k.span(s, part, p.depth)
			c := k.sumTile(p, t, batch, firstRow, firstColumn, start, end)
			eachRun := k.unload(c, t, p.b.lines, rows, k.size(p.b.lines).Sub(firstColumn))
			k.deliver(p, s, part, func(take func(index asm.Value, sums []asm.Value)) {
				eachRun(func(row, column asm.Value, sums []asm.Value) {
					take(p.index(k, batch, row.Add(firstRow), column.Add(firstColumn)), sums)
				})
			})
		})
	})
}

// sumTile sums a tile from one depth to another, and leaves shared memory free.
func (k *kernel) sumTile(p product, t Tiling, batch, firstRow, firstColumn, start, end asm.Value) core {
	a, b := t.layouts(p)
	feeds := []*feed{k.feed(p.a, a, batch, firstRow), k.feed(p.b, b, batch, firstColumn)}
	line := k.pipeline(t.Schedule, feeds, 0, start, end)
	c, await := core{}, func(int) {}
	if t.Unit == Plain {
		c = k.plainCore(t, p.sumType, a.alongDepth, b.alongDepth)
	} else {
		tensors := k.tensorCore(t)
		c, await = tensors.core, tensors.await
	}
	k.For(start, end, t.Depth, func(asm.Value) {
		line.advance(func(tiles []sharedTile) { c.multiply(tiles[0], tiles[1]) })
		await(t.Sets - t.Ahead - 1)
	})
	await(0)
	line.drain()
	return c
}

// unloadPitch keeps the rows that a warp stores at once in different banks.
func (t Tiling) unloadPitch() int { return t.Columns + 8 }

// A runTaker is given the sums for some neighbouring columns of a tile.
type runTaker = func(row, column asm.Value, sums []asm.Value)

// unload puts a tile's sums in shared memory, and returns a loop over the thread's share of so many of its rows and
// columns. The threads take them in the order of the result, and the epilogue is not compiled once for each sum.
func (k *kernel) unload(c core, t Tiling, allColumns shape.Size, rows, columns asm.Value) func(runTaker) {
	const mostUnrolled, mostOperations = 4, 32
	sumType := c.patches[0].sums[0].Type
	width, pitch := sumType.Bytes(), t.unloadPitch()
	shared := k.Shared(t.Rows * pitch * width)
	mine := shared.Index(c.row.MulAdd(pitch, c.column), width)
	for _, p := range c.patches {
		mine.Plus((p.row*pitch + p.column) * width).Store(p.sums...)
	}
	k.Barrier()
	lanes := k.commonLanes(min(max(vectorLanes(k.step.Out.DType), 4), 8), allColumns)
	step := k.Threads() * lanes / t.Columns
	unrolled := min(mostUnrolled, max(t.Rows/step, 1))
	for unrolled > 1 && unrolled*len(k.step.Program) > mostOperations {
		unrolled /= 2
	}
	return func(take runTaker) {
		firstRow, column := k.Thread().Mul(lanes).DivMod(t.Columns)
		k.If(column.Lt(columns), func() {
			k.ForUnrolled(unrolled, firstRow, rows.Min(t.Rows), step, func(row asm.Value) {
				take(row, column, shared.Index(row.MulAdd(pitch, column), width).LoadVector(sumType, lanes))
			})
		})
	}
}
