package ptx

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/shape"
)

// tiledAttention gives a block 64 queries, and computes in f32. For each 64 keys it makes two products; the weights pass
// from the first to the second through shared memory.
func (g *generator) tiledAttention(a attention) {
	const side, mostColumns = 64, 128
	batchAxes := a.q.Rank() - 2
	queries, keys, values := g.matrix(a.q, batchAxes, 1), g.matrix(a.k, batchAxes, 1), g.byKey(a.v)
	scoring := Tiling{Rows: side, Columns: side, Depth: 16, Down: 4, Across: 1, Schedule: Schedule{3, 2}}
	mixing := scoring
	mixing.Columns = side / 2
	for mixing.Columns < mostColumns && !shape.Fixed(mixing.Columns).AtLeast(a.width) {
		mixing.Columns *= 2
	}
	layout := func(lines int, alongDepth bool) tileLayout {
		return layOutTile(Plain, dtype.F32, lines, scoring.Depth, alongDepth)
	}
	down, across := ir.CeilDiv(a.queries, side), ir.CeilDiv(a.width, mixing.Columns)
	g.kernel("attention", scoring.threads(), a.batches.Mul(down).Mul(across), func(k *kernel) {
		if k.MinBlocks = 2; mixing.Columns <= side && min(queries.lanes, keys.lanes, values.lanes) > 1 && len(a.mask) == 0 {
			k.MinBlocks = 3
		}
		at := k.unravel(k.Block(), a.batches, down, across)
		batch, firstQuery, firstColumn := at[0], at[1].Mul(side), at[2].Mul(mixing.Columns)
		mixed := k.plainCore(mixing, dtype.F32, true, false)
		var softmaxes []running
		for range mixed.rows() {
			softmaxes = append(softmaxes, k.running(mixed.acrossRow))
		}
		weights := sharedTile{tileLayout: layOutTile(Plain, dtype.F32, side, side, true)}
		weights.Address = k.Shared(weights.bytes())
		// steps calls use on each set of tiles, with its depth from the first.
		steps := func(feeds []*feed, start, end asm.Value, use func(depth asm.Value, tiles []sharedTile)) {
			line := k.pipeline(scoring.Schedule, feeds, weights.bytes(), start, end)
			k.For(0, end.Sub(start), scoring.Depth, func(depth asm.Value) {
				line.advance(func(tiles []sharedTile) { use(depth, tiles) })
			})
			line.drain()
		}

		k.For(0, k.size(a.keys), side, func(firstKey asm.Value) {
			dots := k.plainCore(scoring, dtype.F32, true, keys.alongDepth)
			feeds := []*feed{
				k.feed(queries, layout(side, true), batch, firstQuery), k.feed(keys, layout(side, keys.alongDepth), batch, firstKey),
			}
			steps(feeds, k.Int(0), k.size(a.depth), func(_ asm.Value, tiles []sharedTile) { dots.multiply(tiles[0], tiles[1]) })

			mine, sums := weights.from(dots.row, dots.column), mixed.rows()
			for i, r := range dots.rows() {
				score := a.scorer(k, a.row(k, batch, firstQuery.Add(dots.row).Add(r.row)), firstKey.Add(dots.column))
				for j, key := range r.columns {
					r.sums[j] = score(r.sums[j], key)
				}
				weighed, rescale := a.weigh(softmaxes[i], r.sums)
				multiplyAll(sums[i].sums, rescale)
				for j, key := range r.columns {
					mine.at(r.row, key).Store(weighed[j])
				}
			}

			feeds = []*feed{k.feed(values, layout(mixing.Columns, false), batch, firstColumn)}
			steps(feeds, firstKey, firstKey.Add(side).Min(k.size(a.keys)), func(key asm.Value, tiles []sharedTile) {
				mixed.multiply(weights.from(k.Int(0), key), tiles[0])
			})
		})
		a.finishTile(k, mixed, mixing, softmaxes, batch, firstQuery, firstColumn)
	})
}
