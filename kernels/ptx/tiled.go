package ptx

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/shape"
)

// band is the unit of a tile's rows and columns.
const band = 64

// A tiling is the part of a product that a block computes, and the depth that it stages at a time.
type tiling struct {
	rows, columns, depth int
	staged               dtype.Type
	tensorCores          bool
}

func (t tiling) count(p product) shape.Size {
	return p.batches.Mul(ir.CeilDiv(p.a.lines, t.rows)).Mul(ir.CeilDiv(p.b.lines, t.columns))
}

// resident returns how many blocks must fit on a multiprocessor. With two, one computes while the other waits at a
// barrier, but a thread has only 128 registers. Left to itself, the driver spills registers to fit in more.
func (t tiling) resident(p product) int {
	if p.sumType.Size() == 8 || t.columns > band && !p.isAligned() {
		return 1
	}
	return 2
}

// tilings returns the tiles for a product. There is no large one if a thread's share would not fit in its registers.
func (g *generator) tilings(p product) (small tiling, large *tiling) {
	small = tiling{rows: band, columns: band, depth: 16, staged: p.sumType}
	switch {
	case p.sumType != dtype.F32:
	case elem.IsHalf(p.a.DType) && p.a.DType == p.b.DType:
		small.depth, small.staged, small.tensorCores = 32, p.a.DType, true
	case g.TF32:
		small.tensorCores = true
	}
	large = &tiling{2 * band, 2 * band, small.depth, small.staged, small.tensorCores}
	if shape.Fixed(band).AtLeast(p.b.lines) {
		large.columns = band
	}
	if !small.tensorCores && (large.columns > band || !p.isAligned()) {
		large.depth /= 2
	}
	if p.sumType.Size() == 8 || small.tensorCores && !p.isAligned() || shape.Fixed(band).AtLeast(p.a.lines) {
		large = nil
	}
	return small, large
}

// A core holds a tile's sums in the registers of a block.
type core struct {
	// multiply adds the product of two staged tiles.
	multiply func(a, b staged)
	warpRow  asm.Value // the first row that the thread's warp has
	// The thread's sums, placed from its first row and column. No patch leaves the band that its row names.
	row, column asm.Value
	patches     []patch
}

// A patch is the sums for some neighbouring columns of one row.
type patch struct {
	row, column int
	sums        []asm.Value
}

// tiled writes the kernel that gives a tile to each block, or to several if maySplit and the tiles are few.
func (g *generator) tiled(name string, p product, t tiling, maySplit bool) {
	const leastSteps = 4
	s := split{one, p.depth}
	if maySplit {
		s = splitSum(p.depth, t.depth, leastSteps*t.depth, t.count(p), 2*g.Multiprocessors)
	}
	newCore, suffix := (*kernel).plainCore, ""
	if t.tensorCores {
		newCore, suffix = (*kernel).tensorCore, "_mma"
	}
	fullName := fmt.Sprintf("%s_%dx%d%s", name, t.rows, t.columns, suffix)
	g.kernel(fullName, blockThreads, t.count(p).Mul(s.parts), func(k *kernel) {
		k.MinBlocks = t.resident(p)
		at := k.unravel(k.Block(), s.parts, p.batches, ir.CeilDiv(p.a.lines, t.rows), ir.CeilDiv(p.b.lines, t.columns))
		part, batch, firstRow, firstColumn := at[0], at[1], at[2].Mul(t.rows), at[3].Mul(t.columns)
		c := newCore(k, t)
		start, end := k.span(s, part, p.depth)
		feeds := []*feed{k.feed(p.a, t, t.rows, batch, firstRow), k.feed(p.b, t, t.columns, batch, firstColumn)}
		hasRows := k.Bool(true)
		if maySplit && !g.divides(t.rows, p.a.lines) { // with few tiles, a part-filled one matters
			hasRows = firstRow.Add(c.warpRow).Lt(k.size(p.a.lines))
		}
		k.pipeline(feeds, 0, start, end, func(_ asm.Value, tiles []staged) {
			k.If(hasRows, func() { c.multiply(tiles[0], tiles[1]) })
		})

		k.unload(c, t, g.commonLanes(4, p.b.lines), func(row, column asm.Value, sums []asm.Value) {
			row, column = row.Add(firstRow), column.Add(firstColumn)
			k.If(row.Lt(k.size(p.a.lines)).And(column.Lt(k.size(p.b.lines))), func() {
				k.deliver(p, s, part, batch, row, column, sums)
			})
		})
	})
	g.join(name, p, s)
}

// unload passes a tile's sums through shared memory, a band of rows at a time. The threads can then take them in the
// order of the result, and in a loop, so that the epilogue is compiled once for a band rather than once for each sum.
func (k *kernel) unload(c core, t tiling, lanes int, take func(row, column asm.Value, sums []asm.Value)) {
	sumType := c.patches[0].sums[0].Type
	width, pitch := sumType.Bytes(), t.columns+4
	shared := k.Shared(band * pitch * width)
	for first := 0; first < t.rows; first += band {
		if first > 0 {
			k.Barrier()
		}
		mine := shared.Index(c.row.MulAdd(pitch, c.column), width)
		for _, p := range c.patches {
			if p.row/band == first/band {
				mine.Plus((p.row%band*pitch + p.column) * width).Store(p.sums...)
			}
		}
		k.Barrier()
		firstRow, column := k.Thread().Mul(lanes).DivMod(t.columns)
		k.For(firstRow, band, blockThreads*lanes/t.columns, func(row asm.Value) {
			take(row.Add(first), column, shared.Index(row.MulAdd(pitch, column), width).LoadVector(sumType, lanes))
		})
	}
}
