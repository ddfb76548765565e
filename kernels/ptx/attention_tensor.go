package ptx

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/shape"
)

// A tensorAttention is one for the tensor cores, whose heads fit whole in a tile. A warp has 16 queries, so that their
// weights stay in its registers from the first product to the second.
type tensorAttention struct {
	attention
	queryFactor, keyFactor, valueFactor factor
	depthOfHead, widthOfHead            int
}

// attentionTiling returns the tiling of the scores, for a block of so many warps and heads of up to some size.
func attentionTiling(u Unit, warps, head int) Tiling {
	t := Tiling{Unit: u, Rows: warps * slabRows, Columns: 64, Down: warps, Across: 1, Schedule: Schedule{2, 1}, Resident: 1}
	switch {
	case u == Warpgroups && head <= 128:
		t.Columns = 128
	case u == Halves && head > 128:
		t.Columns = 32
	}
	return t
}

// tensorAttention writes the kernels for f16 and bf16, and reports false if it cannot serve these operands.
func (g *generator) tensorAttention(general attention) bool {
	const largestHead = 256
	depth, fixedDepth := general.depth.Int()
	width, fixedWidth := general.width.Int()
	a := tensorAttention{general, g.matrix(general.q, general.q.Rank()-2, 1), g.byKey(general.k), g.byKey(general.v), depth, width}
	isAligned := min(a.queryFactor.lanes, a.keyFactor.lanes, a.valueFactor.lanes) == vectorLanes(a.q.DType)
	if !elem.IsHalf(a.q.DType) || !isAligned || !fixedDepth || !fixedWidth || depth == 0 || max(depth, width) > largestHead {
		return false
	}
	unit := Halves
	if g.Hopper {
		unit = Warpgroups
	}
	small, large := attentionTiling(unit, groupWarps, max(depth, width)), attentionTiling(unit, 2*groupWarps, max(depth, width))
	if a.sharedBytes(small) > g.SharedBytes {
		return false
	}
	useSmall := func() { g.tensorAttentionKernel(a, small) }
	if a.sharedBytes(large) > g.SharedBytes || shape.Fixed(small.Rows).AtLeast(a.queries) {
		useSmall()
		return true
	}
	g.ifAtLeast(a.batches.Mul(ir.CeilDiv(a.queries, large.Rows)), shape.Fixed(g.Multiprocessors),
		func() { g.tensorAttentionKernel(a, large) }, useSmall)
	return true
}

// padded returns the size of a tile that holds a head.
func padded(u Unit, size int) int {
	least := 32
	if u == Warpgroups {
		least = asm.SwizzledRow / 2
	}
	return max(least, 1<<bits.Len(uint(size-1)))
}

func (a tensorAttention) layouts(t Tiling) (queries, keys, values tileLayout) {
	depth, width := padded(t.Unit, a.depthOfHead), padded(t.Unit, a.widthOfHead)
	return layOutTile(t.Unit, a.q.DType, t.Rows, depth, a.queryFactor.alongDepth),
		layOutTile(t.Unit, a.q.DType, depth, t.Columns, a.keyFactor.alongDepth),
		layOutTile(t.Unit, a.q.DType, width, t.Columns, a.valueFactor.alongDepth)
}

// mixing returns the tiling of the results, for that of the scores.
func (a tensorAttention) mixing(scoring Tiling) Tiling {
	scoring.Columns = padded(scoring.Unit, a.widthOfHead)
	return scoring
}

func (a tensorAttention) sharedBytes(t Tiling) int {
	queries, keys, values := a.layouts(t)
	return max(queries.bytes()+t.Sets*(keys.bytes()+values.bytes()), t.Rows*a.mixing(t).unloadPitch()*asm.F32.Bytes())
}

// tensorAttentionKernel keeps the values a tile behind the keys. On Hopper, one tile's weights then mix the values while
// the warps work out the next tile's.
func (g *generator) tensorAttentionKernel(a tensorAttention, t Tiling) {
	down := ir.CeilDiv(a.queries, t.Rows)
	g.kernel(fmt.Sprint("attention_", t.Rows, t.Unit), t.threads(), a.batches.Mul(down), func(k *kernel) {
		k.MinBlocks = t.Resident
		batch, tile := k.divMod(k.Block(), down)
		firstQuery, origin := tile.Mul(t.Rows), k.Int(0)
		queryLayout, keyLayout, valueLayout := a.layouts(t)
		queries := operand{sharedTile: sharedTile{queryLayout, k.Shared(queryLayout.bytes())}}
		k.feed(a.queryFactor, queryLayout, batch, firstQuery).fill(k, queries.sharedTile, origin, k.size(a.depth))()
		a.keyFactor.zerosBeyond = a.depthOfHead < padded(t.Unit, a.depthOfHead)
		a.valueFactor.zerosBeyond = a.widthOfHead < padded(t.Unit, a.widthOfHead)
		keys, values := k.feed(a.keyFactor, keyLayout, batch, origin), k.feed(a.valueFactor, valueLayout, batch, origin)
		values.lag = t.Columns
		line := k.pipeline(t.Schedule, []*feed{keys, values}, queryLayout.bytes(), origin, k.size(a.keys))

		dots, mixed := k.tensorCore(t), k.tensorCore(a.mixing(t))
		s := a.softmax(k, dots, batch, firstQuery)
		score := func(tiles []sharedTile) { dots.start(queries, tiles[0].transposed(), a.depthOfHead, false) }
		mix := func(tiles []sharedTile) { mixed.start(s.weights, tiles[1], t.Columns, true) }

		// This opens a round of the loop. At the end of the last, the driver would move the wait before the weighing.
		settle := func() {
			mixed.await(0)
			for i, r := range mixed.rows() {
				multiplyAll(r.sums, s.rescales[i])
			}
			s.narrow()
		}

		line.advance(score)
		dots.await(0)
		s.weigh(origin)
		k.For(t.Columns, k.size(a.keys), t.Columns, func(firstKey asm.Value) {
			settle()
			line.advance(func(tiles []sharedTile) {
				first, second := score, mix
				if t.Unit != Warpgroups { // nothing runs beside the warp, so the weights may as well free their registers
					first, second = mix, score
				}
				first(tiles)
				second(tiles)
			})
			dots.await(1)
			s.weigh(firstKey)
		})
		settle()
		mix(line.await())
		mixed.await(0)
		line.drain()
		a.finishTile(k, mixed.core, a.mixing(t), s.rows, batch, firstQuery, origin)
	})
}

// A slabSoftmax turns the dot products in a slab into the left operand of the next product.
type slabSoftmax struct {
	tensorAttention
	dots              *tensorCore
	batch, firstQuery asm.Value
	rows              []running
	// unscaled says that the dot products serve as scores, and the scale is applied with the exponential.
	unscaled bool
	weights  operand
	rescales []asm.Value // for the earlier sums of each row
}

func (a tensorAttention) softmax(k *kernel, dots *tensorCore, batch, firstQuery asm.Value) slabSoftmax {
	s := slabSoftmax{tensorAttention: a, dots: dots, batch: batch, firstQuery: firstQuery}
	factor := math.Log2E
	if s.unscaled = len(a.mask) == 0 && a.Scale > 0x1p-20 && a.Scale <= 1; s.unscaled {
		factor *= a.Scale
	}
	for range dots.rows() {
		r := k.running(dots.acrossRow)
		// The weights are rounded to 11 bits or fewer, which is far more than this loses.
		r.exp = func(x asm.Value) asm.Value { return x.Mul(factor).Apply("ex2.approx.ftz") }
		s.rows = append(s.rows, r)
	}
	s.rescales = k.vars(len(s.rows), k.Const(asm.F32, 0))
	for range dots.tiling.Columns / 16 {
		s.weights.registers = append(s.weights.registers, k.vars(4, k.Const(asm.U32, 0)))
	}
	return s
}

// weigh replaces the dot products by their weights.
func (s slabSoftmax) weigh(firstKey asm.Value) {
	k, rows, myFirst := s.dots.kernel, s.dots.rows(), firstKey.Add(s.dots.column)
	if tile := s.dots.tiling.Columns; s.unscaled && !k.divides(tile, s.keys) {
		k.If(firstKey.Add(tile).Gt(k.size(s.keys)), func() {
			keys := k.size(s.keys).Sub(myFirst)
			for _, r := range rows {
				for j, dot := range r.sums {
					dot.Set(keys.Gt(r.columns[j]).Select(dot, math.Inf(-1)))
				}
			}
		})
	}
	for i, r := range rows {
		scores := r.sums
		if !s.unscaled {
			score := s.scorer(k, s.row(k, s.batch, s.firstQuery.Add(s.dots.row).Add(r.row)), myFirst)
			scores = nil
			for j, dot := range r.sums {
				scores = append(scores, score(dot, r.columns[j]))
			}
		}
		weights, rescale := s.attention.weigh(s.rows[i], scores)
		for j, weight := range weights {
			r.sums[j].Set(weight)
		}
		s.rescales[i].Set(rescale)
	}
}

// narrow rounds the weights. A slab's sums lie in the lanes just as a left operand does.
func (s slabSoftmax) narrow() {
	slab := s.dots.slabs[0]
	for i := 0; i < len(slab); i += 2 {
		s.dots.Emit(fmt.Sprintf("cvt.rn.%vx2.f32", s.q.DType), s.weights.registers[i/8][i%8/2], slab[i+1], slab[i])
	}
}
