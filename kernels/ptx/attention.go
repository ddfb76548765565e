package ptx

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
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
	g.ifAtLeast(shape.Fixed(mostThinRows), a.queries, func() { g.thinAttention(a) }, func() {
		if !g.tensorAttention(a) {
			g.tiledAttention(a)
		}
	})
}

// byKey returns the factor for the keys or the values whose depth runs over the keys.
func (g *generator) byKey(v kernels.View) factor {
	batchAxes := v.Rank() - 2
	return g.matrix(v.Permute(append(array.Axes(batchAxes), batchAxes+1, batchAxes)), batchAxes, 1)
}

// row returns the position of a query, counted through the batch. Those beyond the last repeat it.
func (a attention) row(k *kernel, batch, query asm.Value) asm.Value {
	return batch.MulAdd(k.size(a.queries), query.Min(k.size(a.queries).Sub(1)))
}

// scorer returns a function that scales and masks the dot product of a row with a key that is so far from the first.
// Keys beyond the last get -inf.
func (a attention) scorer(k *kernel, row, firstKey asm.Value) func(dot asm.Value, key int) asm.Value {
	keys := k.size(a.keys).Sub(firstKey)
	if len(a.mask) == 0 {
		return func(dot asm.Value, key int) asm.Value { return keys.Gt(key).Select(dot.Mul(a.Scale), math.Inf(-1)) }
	}
	mask := a.mask[0]
	last, width := mask.Rank()-1, mask.DType.Size()
	stride := k.size(mask.Strides[last])
	first := k.start(mask).Index(firstKey.MulAdd(stride, k.offset(mask.Permute(array.Axes(last)), row)), width)
	return func(dot asm.Value, key int) asm.Value {
		at, isKey := first.Plus(key*width), keys.Gt(key)
		if !mask.IsUnit(last) {
			at = first.Index(stride.Mul(key), width)
		}
		added := calc.Cast(dtype.F32, mask.DType, calc.Load(isKey, at, mask.DType, 1)[0])
		return isKey.Select(dot.Mul(a.Scale).Add(added), math.Inf(-1))
	}
}

// A running is a softmax over the scores seen so far: their maximum, and the thread's share of the sum of their
// exponentials, which is NaN for good once a score is NaN or +inf.
type running struct {
	top, total asm.Value
	exp        func(asm.Value) asm.Value
	across     func(x asm.Value, combine combiner) asm.Value // the threads that share the row
}

func (k *kernel) running(across func(asm.Value, combiner) asm.Value) running {
	return running{k.Var(k.Const(asm.F32, math.Inf(-1))), k.Var(k.Const(asm.F32, 0)), calc.Exp, across}
}

// pairwise combines values in a tree, whose steps do not wait for each other.
func pairwise(values []asm.Value, combine combiner) asm.Value {
	if half := len(values) / 2; half > 0 {
		return combine(pairwise(values[:half], combine), pairwise(values[half:], combine))
	}
	return values[0]
}

// weigh returns the weights of a thread's scores, and the factor that brings its earlier sums to the new maximum.
func (a attention) weigh(r running, scores []asm.Value) (weights []asm.Value, rescale asm.Value) {
	top := r.across(pairwise(scores, asm.Value.Max).Max(r.top), asm.Value.Max)
	shift := top.Eq(math.Inf(-1)).Select(top.Like(0), top)
	rescale = r.exp(r.top.Sub(shift))
	weights = each(scores, func(score asm.Value) asm.Value { return r.exp(score.Sub(shift)) })
	r.top.Set(top)
	r.total.Set(r.total.MulAdd(rescale, pairwise(weights, asm.Value.Add)))
	if a.ZeroNaN {
		return each(weights, func(weight asm.Value) asm.Value { return weight.Max(0) }), rescale.Max(0)
	}
	return weights, rescale
}

// scale returns what the weighted sums are finally multiplied by.
func (a attention) scale(k *kernel, r running) asm.Value {
	total := r.across(r.total, asm.Value.Add)
	defined := k.size(a.keys).Gt(0)
	if a.ZeroNaN {
		defined = total.Gt(0)
	}
	return defined.Select(total.Apply("rcp.rn"), 0)
}

func multiplyAll(sums []asm.Value, factor asm.Value) {
	for _, sum := range sums {
		sum.Set(sum.Mul(factor))
	}
}

// finishTile scales and stores a tile of results, whose rows have those softmaxes.
func (a attention) finishTile(k *kernel, c core, t Tiling, softmaxes []running, batch, firstQuery, firstColumn asm.Value) {
	for i, row := range c.rows() {
		multiplyAll(row.sums, a.scale(k, softmaxes[i]))
	}
	queries, width := k.size(a.queries), k.size(a.width)
	k.unload(c, t, a.width, queries.Sub(firstQuery), width.Sub(firstColumn))(func(query, column asm.Value, results []asm.Value) {
		k.finishFrom(dtype.F32, batch.MulAdd(queries, query.Add(firstQuery)).MulAdd(width, column.Add(firstColumn)), results)
	})
}

// thinAttention gives a block one query, as a decoder has, and a band of its result. Each thread scores one key.
// Then each takes one column of the values, for a share of those keys.
func (g *generator) thinAttention(a attention) {
	const band, width = 64, 4
	const layers = blockThreads / band
	const firstByte = blockThreads / asm.WarpSize * width // acrossTeam has what is before
	across, lanes := ir.CeilDiv(a.width, band), g.commonLanes(4, a.depth)
	g.kernel("attention_thin", blockThreads, a.batches.Mul(a.queries).Mul(across), func(k *kernel) {
		k.MinBlocks = 1
		row, strip := k.divMod(k.Block(), across)
		batch, _ := k.divMod(row, a.queries)
		layer, inBand := k.Thread().DivMod(band)
		column, keys := strip.MulAdd(band, inBand), k.size(a.keys)
		shared := k.Shared(firstByte + blockThreads*width).Plus(firstByte)
		softmax := k.running(func(x asm.Value, combine combiner) asm.Value { return k.acrossTeam(x, blockThreads, combine) })
		sum := k.Var(k.Const(asm.F32, 0))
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
			weight, rescale := a.weigh(softmax, []asm.Value{a.scorer(k, row, key)(dot, 0)})
			sum.Set(sum.Mul(rescale))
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
