package ptx

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
	"github.com/kn/kn/shape"
)

// An attention takes the keys a tile at a time, so that the scores never reach global memory.
type attention struct {
	ir.Attention
	q, k, v kernels.View
	mask    []kernels.View // none or one

	batches, queries, keys, depth, width shape.Size
}

func (g *generator) attention(op ir.Attention, args []kernels.View) {
	q, v, last := args[0], args[2], args[0].Rank()-1
	a := attention{
		Attention: op, q: q, k: args[1], v: v, mask: args[3:],
		batches: q.Shape[:last-1].Count(), queries: q.Shape[last-1], keys: v.Shape[last-1],
		depth: q.Shape[last], width: v.Shape[last],
	}
	g.effort = g.effort.Add(a.keys.Mul(shape.Fixed(2)))
	g.ifAtLeast(shape.Fixed(mostThinRows), a.queries, func() { g.thinAttention(a) }, func() { g.tiledAttention(a) })
}

// score scales and masks a dot product. Rows are queries, counted through the batch. Keys beyond the last get -inf.
func (a attention) score(k *kernel, dot, row, key asm.Value) asm.Value {
	score := dot.Mul(a.Scale)
	for _, mask := range a.mask {
		last := mask.Rank() - 1
		offset := key.MulAdd(k.size(mask.Strides[last]), k.offset(mask.Permute(array.Axes(last)), row))
		element := calc.Load(key.Lt(k.size(a.keys)), k.start(mask).Index(offset, mask.DType.Size()), mask.DType, 1)
		score = score.Add(calc.Cast(dtype.F32, mask.DType, element[0]))
	}
	return key.Lt(k.size(a.keys)).Select(score, math.Inf(-1))
}

// A running is a softmax over the scores seen so far: their maximum, and the thread's share of the sum of their
// exponentials, which is NaN for good once a score is NaN or +inf.
type running struct {
	top, total asm.Value
	team       int
}

func (k *kernel) running(team int) running {
	return running{k.Var(k.Const(asm.F32, math.Inf(-1))), k.Var(k.Const(asm.F32, 0)), team}
}

// weigh returns the weights of a thread's scores, and rescales its sums to the team's new maximum.
func (a attention) weigh(k *kernel, r running, scores, sums []asm.Value) []asm.Value {
	top := r.top
	for _, score := range scores {
		top = top.Max(score)
	}
	top = k.acrossTeam(top, r.team, asm.Value.Max)
	shift := top.Eq(math.Inf(-1)).Select(top.Like(0), top)
	usable := func(weight asm.Value) asm.Value {
		if a.ZeroNaN {
			return weight.Max(0)
		}
		return weight
	}
	rescale := calc.Exp(r.top.Sub(shift))
	r.top.Set(top)
	r.total.Set(r.total.Mul(rescale))
	for _, sum := range sums {
		sum.Set(sum.Mul(usable(rescale)))
	}
	return each(scores, func(score asm.Value) asm.Value {
		weight := calc.Exp(score.Sub(shift))
		r.total.Set(r.total.Add(weight))
		return usable(weight)
	})
}

// scale returns what the weighted sums are finally multiplied by.
func (a attention) scale(k *kernel, r running) asm.Value {
	total := k.acrossTeam(r.total, r.team, asm.Value.Add)
	defined := k.size(a.keys).Gt(0)
	if a.ZeroNaN {
		defined = total.Gt(0)
	}
	return defined.Select(total.Apply("rcp.rn"), 0)
}

// tiledAttention gives a block 64 queries. For each 64 keys it makes two products; the weights pass from the first to
// the second through shared memory.
func (g *generator) tiledAttention(a attention) {
	batchAxes := a.q.Rank() - 2
	queries, keys := g.matrix(a.q, batchAxes, 1), g.matrix(a.k, batchAxes, 1)
	values := g.matrix(a.v.Permute(append(array.Axes(batchAxes), batchAxes+1, batchAxes)), batchAxes, 1)
	scoring := tiling{rows: band, columns: band, depth: 16, staged: dtype.F32}
	mixing := scoring
	if !shape.Fixed(band).AtLeast(a.width) {
		mixing.columns = 2 * band
	}
	down, across := ir.CeilDiv(a.queries, band), ir.CeilDiv(a.width, mixing.columns)
	g.kernel("attention", blockThreads, a.batches.Mul(down).Mul(across), func(k *kernel) {
		k.MinBlocks = 1
		at := k.unravel(k.Block(), a.batches, down, across)
		batch, firstQuery, firstColumn := at[0], at[1].Mul(band), at[2].Mul(mixing.columns)
		mixed := k.plainCore(mixing)
		hasRows := firstQuery.Add(mixed.warpRow).Lt(k.size(a.queries))
		var softmaxes [square]running
		var sums [square][]asm.Value
		var rows [square]asm.Value
		for i := range square {
			softmaxes[i] = k.running(threadsAcross)
			rows[i] = batch.MulAdd(k.size(a.queries), firstQuery.Add(mixed.row).Add(i).Min(k.size(a.queries).Sub(1)))
		}
		for _, p := range mixed.patches {
			sums[p.row] = append(sums[p.row], p.sums...)
		}
		layout := stage(tiling{depth: band, staged: dtype.F32}, band, false)
		weights := staged{layout, k.Shared(layout.bytes)}

		k.For(0, k.size(a.keys), band, func(firstKey asm.Value) {
			dots := k.plainCore(scoring)
			feeds := []*feed{k.feed(queries, scoring, band, batch, firstQuery), k.feed(keys, scoring, band, batch, firstKey)}
			k.pipeline(feeds, layout.bytes, k.Int(0), k.size(a.depth), func(_ asm.Value, tiles []staged) {
				k.If(hasRows, func() { dots.multiply(tiles[0], tiles[1]) })
			})

			var byKey [square][]asm.Value
			for i, p := range dots.patches {
				scores := make([]asm.Value, square)
				for j, dot := range p.sums {
					scores[j] = a.score(k, dot, rows[i], firstKey.Add(dots.column).Add(j))
				}
				for j, weight := range a.weigh(k, softmaxes[i], scores, sums[i]) {
					byKey[j] = append(byKey[j], weight)
				}
			}
			for j, column := range byKey {
				weights.from(dots.row, dots.column).at(0, j).Store(column...)
			}

			feeds = []*feed{k.feed(values, mixing, mixing.columns, batch, firstColumn)}
			end := firstKey.Add(band).Min(k.size(a.keys))
			k.pipeline(feeds, layout.bytes, firstKey, end, func(key asm.Value, tiles []staged) {
				k.If(hasRows, func() { mixed.multiply(weights.from(k.Int(0), key.Sub(firstKey)), tiles[0]) })
			})
		})

		for i, r := range softmaxes {
			scale := a.scale(k, r)
			for _, sum := range sums[i] {
				sum.Set(sum.Mul(scale))
			}
		}
		k.unload(mixed, mixing, g.commonLanes(4, a.width), func(query, column asm.Value, results []asm.Value) {
			query, column = query.Add(firstQuery), column.Add(firstColumn)
			k.If(query.Lt(k.size(a.queries)).And(column.Lt(k.size(a.width))), func() {
				k.finishFrom(dtype.F32, batch.MulAdd(k.size(a.queries), query).MulAdd(k.size(a.width), column), results)
			})
		})
	})
}

// thinAttention gives a block one query, as a decoder has, and a band of its result. Each thread scores one key.
// Then each takes one column of the values, for a share of those keys.
func (g *generator) thinAttention(a attention) {
	const layers, width = blockThreads / band, 4
	const firstByte = blockThreads / asm.WarpSize * width // acrossTeam has what is before
	across, lanes := ir.CeilDiv(a.width, band), g.commonLanes(4, a.depth)
	g.kernel("attention_thin", blockThreads, a.batches.Mul(a.queries).Mul(across), func(k *kernel) {
		k.MinBlocks = 1
		row, strip := k.divMod(k.Block(), across)
		batch, _ := k.divMod(row, a.queries)
		layer, inBand := k.Thread().DivMod(band)
		column, keys := strip.MulAdd(band, inBand), k.size(a.keys)
		shared := k.Shared(firstByte + blockThreads*width).Plus(firstByte)
		softmax, sum := k.running(blockThreads), k.Var(k.Const(asm.F32, 0))
		k.For(0, keys, blockThreads, func(firstKey asm.Value) {
			key, dot := firstKey.Add(k.Thread()), k.Var(sum.Like(0))
			k.If(key.Lt(keys), func() {
				k.ForUnrolled(8, 0, k.size(a.depth), lanes, func(d asm.Value) {
					q := k.loadAs(dtype.F32, a.q, row.MulAdd(k.size(a.depth), d), lanes)
					for i, x := range k.loadAs(dtype.F32, a.k, batch.MulAdd(keys, key).MulAdd(k.size(a.depth), d), lanes) {
						dot.Accumulate(q[i], x)
					}
				})
			})
			// The barriers within weigh keep the store behind the reading of the last weights.
			weight := a.weigh(k, softmax, []asm.Value{a.score(k, dot, row, key)}, []asm.Value{sum})
			shared.Index(k.Thread(), width).Store(weight...)
			k.Barrier()
			k.If(column.Lt(k.size(a.width)), func() {
				k.ForUnrolled(8, layer, keys.Sub(firstKey).Min(blockThreads), layers, func(j asm.Value) {
					index := batch.MulAdd(keys, firstKey.Add(j)).MulAdd(k.size(a.width), column)
					sum.Accumulate(shared.Index(j, width).Load(asm.F32), k.loadAs(dtype.F32, a.v, index, 1)[0])
				})
			})
		})
		scale := a.scale(k, softmax)
		shared.Index(k.Thread(), width).Store(sum)
		k.Barrier()
		k.If(layer.Eq(0).And(column.Lt(k.size(a.width))), func() {
			total := sum
			for other := 1; other < layers; other++ {
				total = total.Add(shared.Index(inBand, width).Plus(other * band * width).Load(asm.F32))
			}
			k.finishFrom(dtype.F32, row.MulAdd(k.size(a.width), column), []asm.Value{total.Mul(scale)})
		})
	})
}
