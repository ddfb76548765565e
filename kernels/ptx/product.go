package ptx

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
	"github.com/kn/kn/shape"
)

// A factor is one operand of a matrix product. Its lines are the rows of the left operand or the columns of the
// right one, and depth is the position on a line, over which the sums run.
type factor struct {
	kernels.View
	lines shape.Size
	// alongDepth says that neighbours in memory differ in depth rather than in line. One instruction reads lanes of them.
	alongDepth bool
	lanes      int
	// zerosBeyond says that the part of a tile beyond the last line is used, and must be zeros.
	zerosBeyond bool

	line   func(k *kernel, batch, line asm.Value) place
	depth  func(k *kernel, depth asm.Value) place
	inside func(k *kernel, line, depth place) asm.Value // nil if there is no padding
}

// matrix returns the factor for a view whose axes are those of the batch, of the lines and of the depth, in that order.
func (g *generator) matrix(v kernels.View, batchAxes, lineAxes int) factor {
	axes, last := array.Axes(v.Rank()), v.Rank()-1
	lastOfLines := batchAxes + lineAxes - 1
	batches := v.Permute(axes[:batchAxes])
	lines, depths := v.Permute(axes[batchAxes:lastOfLines+1]), v.Permute(axes[lastOfLines+1:])
	f := factor{
		View: v, lines: lines.Shape.Count(), alongDepth: v.Strides[lastOfLines] != one || v.Shape[lastOfLines] == one,
		line: func(k *kernel, batch, line asm.Value) place {
			return place{offset: k.offset(batches, batch).Add(k.offset(lines, line))}
		},
		depth: func(k *kernel, depth asm.Value) place { return place{offset: k.offset(depths, depth)} },
	}
	if !f.alongDepth {
		last = lastOfLines
	}
	f.lanes = g.lanesAlong(v, last, asm.VectorBytes)
	return f
}

// locate returns where an element is, and whether it is to be read: p holds, and it is not padding.
func (f factor) locate(k *kernel, p asm.Value, line, depth place) (present asm.Value, at asm.Address) {
	if f.inside != nil {
		p = p.And(f.inside(k, line, depth))
	}
	return p, k.start(f.View).Index(line.offset.Add(depth.offset), f.DType.Size())
}

// A product is a batch of matrix products.
type product struct {
	a, b           factor
	batches, depth shape.Size
	// The index of a result is batch*batchStep + row*rowStep + column.
	batchStep, rowStep shape.Size
	// mayBeThin says that there can be few enough rows for the matrix-vector kernel.
	mayBeThin bool
	sumType   dtype.Type
}

func (p product) index(k *kernel, batch, row, column asm.Value) asm.Value {
	return batch.MulAdd(k.size(p.batchStep), row.MulAdd(k.size(p.rowStep), column))
}

// summedIn returns the type of the sums for a result. Integers wrap, so that their sign does not matter.
func summedIn(result dtype.Type) dtype.Type {
	switch {
	case result.IsFloat():
		return elem.Computed(result)
	case result.Size() == 8:
		return dtype.I64
	}
	return dtype.I32
}

func (g *generator) matMul(a, b kernels.View) {
	batchAxes := b.Rank() - 2
	if !slices.ContainsFunc(array.Axes(batchAxes), func(axis int) bool { return !b.IsRepeated(axis) }) {
		b, batchAxes = b.Permute([]int{batchAxes, batchAxes + 1}), 0 // one right operand: the batch is just more rows
	}
	b = g.packed(b).Permute(append(array.Axes(batchAxes), batchAxes+1, batchAxes))
	p := product{
		a: g.matrix(a, batchAxes, a.Rank()-1-batchAxes), b: g.matrix(b, batchAxes, 1),
		batches: a.Shape[:batchAxes].Count(), depth: a.Shape[a.Rank()-1],
		mayBeThin: mayBeThin(a.Shape[batchAxes : a.Rank()-1]),
	}
	p.batchStep, p.rowStep = p.a.lines.Mul(p.b.lines), p.b.lines
	g.multiply("gemm", p)
}

// conv is a product for each group, of pixels by filters. The depth runs over the taps, and within each over the
// channels. The left operand is never built: its elements are read from the image as they are needed.
func (g *generator) conv(op ir.Conv, x, filters kernels.View) {
	s := g.slide(op.Window, x)
	if op.IsDepthwise(filters.Type) {
		g.depthwise(s, filters)
		return
	}
	groups, channels := shape.Fixed(op.Groups), filters.Shape[1]
	outputs, pixels := filters.Shape[0], slices.Concat(x.Shape[:1], s.results)
	image := factor{
		View: x, lines: pixels.Count(), alongDepth: x.IsUnit(1),
		lanes: g.commonLanes(g.lanesAlong(x, 1, asm.VectorBytes), channels),
		line:  func(k *kernel, group, pixel asm.Value) place { return s.corner(k, pixel, group.Mul(k.size(channels))) },
		depth: func(k *kernel, depth asm.Value) place {
			at := k.unravel(depth, shape.Fixed(s.Taps()), channels)
			return s.tap(k, at[0], at[1])
		},
		inside: s.inside,
	}

	// The filters become [group, filter, taps..., channel]. Packing puts the filters of a group side by side.
	perGroup := outputs.Div(groups)
	filters.Shape = slices.Concat(shape.Shape{groups, perGroup}, filters.Shape[1:])
	filters.Strides = slices.Insert(slices.Clone(filters.Strides), 0, filters.Strides[0].Mul(perGroup))
	last := filters.Rank() - 1
	filters = g.packed(filters.Permute(slices.Concat([]int{0}, array.Axes(last + 1)[3:], []int{2, 1})))
	filters = filters.Permute(slices.Concat([]int{0, last}, array.Axes(last)[1:]))
	g.multiply("conv", product{
		a: image, b: g.matrix(filters, 1, 1), batches: groups, depth: channels.Mul(shape.Fixed(s.Taps())),
		batchStep: perGroup, rowStep: outputs, mayBeThin: s.results.Count() == one && mayBeThin(pixels),
	})
}

// mostThinRows is the most rows for which reading the right operand once for each beats a tile.
const mostThinRows = 4

func mayBeThin(rows shape.Shape) bool {
	fixed := slices.DeleteFunc(slices.Clone(rows), func(s shape.Size) bool { _, isFixed := s.Int(); return !isFixed })
	return shape.Fixed(mostThinRows).AtLeast(fixed.Count())
}

// multiply uses tiles, unless there are only a few rows.
func (g *generator) multiply(name string, p product) {
	p.sumType = summedIn(g.step.HeadType())
	g.effort = g.effort.Add(p.depth)
	if !p.mayBeThin {
		g.tiles(name, p)
		return
	}
	g.ifAtLeast(shape.Fixed(mostThinRows), p.a.lines, func() { g.thin(name, p) }, func() { g.tiles(name, p) })
}

// deliver takes a loop over sums for neighbouring columns. It finishes them, or leaves the parts of a split for join.
func (k *kernel) deliver(p product, s split, part asm.Value, each func(take func(index asm.Value, sums []asm.Value))) {
	k.IfElse(k.isWhole(s),
		func() { each(func(index asm.Value, sums []asm.Value) { k.finishFrom(p.sumType, index, sums) }) },
		func() { each(func(index asm.Value, sums []asm.Value) { k.partial(p, s, part, index).Store(sums...) }) })
}

func (k *kernel) partial(p product, s split, part, index asm.Value) asm.Address {
	results, width := k.step.Out.Shape.Count(), p.sumType.Size()
	isSplit := s.parts.Sub(one).Min(one)
	return k.scratch(0, s.parts.Mul(isSplit).Mul(results), width).Index(part.MulAdd(k.size(results), index), width)
}

// join adds the parts of a split, always in the same order, and finishes the sums.
func (g *generator) join(name string, p product, s split) {
	const atOnce = 8
	g.ifAtLeast(s.parts, shape.Fixed(2), func() {
		lanes := g.commonLanes(vectorLanes(p.sumType)/2, p.b.lines)
		g.eachResult(name+"_join", lanes, func(k *kernel, index asm.Value) []asm.Value {
			sums := k.vars(lanes, k.Const(calc.Held(p.sumType), 0))
			k.For(0, k.size(s.parts), atOnce, func(first asm.Value) {
				for i := range atOnce {
					part := first.Add(i)
					for lane, term := range calc.Load(part.Lt(k.size(s.parts)), k.partial(p, s, part, index), p.sumType, lanes) {
						sums[lane].Set(sums[lane].Add(term))
					}
				}
			})
			return castAll(k.step.HeadType(), p.sumType, sums)
		})
	}, nil)
}

// thin multiplies one row at a time, and is bound by reading the right operand. A block takes a strip of columns,
// its threads take slices of the depth, and they add their sums through shared memory.
func (g *generator) thin(name string, p product) {
	const strip, unrolled, leastDepth = 32, 4, 256
	lanes := min(p.b.lanes, 4)
	if p.b.alongDepth {
		lanes = 1
	}
	across := strip / lanes
	layers, strips := blockThreads/across, ir.CeilDiv(p.b.lines, strip)
	sums := p.batches.Mul(p.a.lines).Mul(strips)
	s := splitSum(p.depth, layers*unrolled, leastDepth, sums, 4*g.Multiprocessors)
	g.kernel(name+"_thin", blockThreads, sums.Mul(s.parts), func(k *kernel) {
		k.MinBlocks = 1
		at := k.unravel(k.Block(), s.parts, p.batches, strips, p.a.lines)
		part, batch, firstColumn, row := at[0], at[1], at[2].Mul(strip), at[3]
		layer, group := k.Thread().DivMod(across)
		if p.b.alongDepth {
			group, layer = k.Thread().DivMod(layers)
		}
		left := p.a.line(k, batch, row)
		right := p.b.line(k, batch, group.MulAdd(lanes, firstColumn).Min(k.size(p.b.lines).Sub(lanes)))
		start, end := k.span(s, part, p.depth)
		read := func(f factor, line place, depth asm.Value, lanes int) []asm.Value {
			present, at := f.locate(k, depth.Lt(end), line, f.depth(k, depth))
			return castAll(p.sumType, f.DType, calc.Load(present, at, f.DType, lanes))
		}
		mine := k.vars(lanes, k.Const(calc.Held(p.sumType), 0))
		k.For(start.Add(layer), end, layers*unrolled, func(first asm.Value) {
			for i := range unrolled {
				depth := first.Add(i * layers)
				x := read(p.a, left, depth, 1)[0]
				for lane, y := range read(p.b, right, depth, lanes) {
					mine[lane].Accumulate(x, y)
				}
			}
		})

		width := p.sumType.Size()
		shared := k.Shared(layers * strip * width)
		shared.Index(layer.MulAdd(strip, group.Mul(lanes)), width).Store(mine...)
		k.Barrier()
		column := firstColumn.Add(k.Thread())
		k.If(k.Thread().Lt(strip).And(column.Lt(k.size(p.b.lines))), func() {
			top := shared.Index(k.Thread(), width)
			sum := top.Load(mine[0].Type)
			for layer := 1; layer < layers; layer++ {
				sum = sum.Add(top.Plus(layer * strip * width).Load(sum.Type))
			}
			k.deliver(p, s, part, func(take func(asm.Value, []asm.Value)) { take(p.index(k, batch, row, column), []asm.Value{sum}) })
		})
	})
	g.join(name, p, s)
}
