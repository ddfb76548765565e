package cpu

import (
	"math/bits"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// Winograd's filters are four times the size of the plain ones, so that on small images reading them from memory
// would cost more than the arithmetic saves. They are transformed afresh instead, a few at a time into the
// cache. That also leaves one packed form to serve either algorithm, which binding can then choose.

const maxBlockTiles = 64 // each has a bit in a word

const winogradTaps = 9

// pointGap keeps the matrices of the points off each other's cache sets.
const pointGap = lineFloats

type winogradConv struct {
	simd *simd.Set
	productKernel
	x, out         tensor
	weights, gains memory
	epilogue       *boundEpilogue
	axes           []ir.WindowAxis
	outCols        int // that are transformed back together
	down, across   int // tiles in an image
	inStride       int // from one point's matrix of inputs to the next
	outStride      int
	inputs, points int // floats of scratch for all transformed inputs, and for one column of transformed filters
	widened        int // where in the scratch a block of narrow filters is widened
}

func tilesOver(out tensor) (down, across int) {
	return ceilDiv(out.Dims[2], simd.WinogradOutput), ceilDiv(out.Dims[3], simd.WinogradOutput)
}

// fitsWinograd reports whether a convolution is of the kind that Winograd's method can do.
func (p *program) fitsWinograd(s *kernels.Step) bool {
	op := s.Op.(ir.Conv)
	return !p.noWinograd && op.Result == dtype.F32 && isPlain3x3(op.Window, op.Groups)
}

func isPlain3x3(w ir.Window, groups int) bool {
	ones := []int{1, 1}
	return groups == 1 && slices.Equal(w.Kernel, []int{3, 3}) && slices.Equal(w.Strides, ones) && slices.Equal(w.Dilations, ones)
}

// takesWinograd compares estimates of the cycles that the two algorithms take.
func (b *binder) takesWinograd(s *kernels.Step) bool {
	if !b.fitsWinograd(s) || slices.Contains(b.direct, s) {
		return false
	}
	x, out := b.resolve(s.Args[0]), b.resolve(s.Out)
	if x.Len() == 0 || x.Dims[1]%simd.WinogradChannels != 0 || out.Dims[1]%simd.WinogradChannels != 0 {
		return false
	}
	for _, axis := range s.Op.(ir.Conv).Window.Axes(x.Dims[2:], b.Sizes) {
		if max(axis.Before, axis.After) > 2 {
			return false
		}
	}
	const filterCycles, transformCycles, minTiles = 110, 18, 4 // for a step of a panel; for a channel of a tile
	down, across := tilesOver(out)
	tiles, pixels := float64(out.Dims[0]*down*across), float64(out.Len()/out.Dims[1])
	steps := float64(x.Dims[1] * b.simd.Product(dtype.F32).Panels(out.Dims[1]))
	products := steps * (simd.WinogradPoints*max(tiles, minTiles) + filterCycles*max(1, tiles/maxBlockTiles))
	return products+tiles*transformCycles*float64(x.Dims[1]+out.Dims[1]) < 0.9*steps*winogradTaps*pixels
}

func (b *binder) addWinograd(kernel productKernel, axes []ir.WindowAxis, x tensor, weights, gains memory, out tensor, epilogue *boundEpilogue) {
	unpadded := make([]ir.WindowAxis, len(axes))
	for i, axis := range axes {
		unpadded[i].Size = axis.Size
	}
	c := &winogradConv{
		simd: b.simd, productKernel: kernel, x: b.padded(x, unpadded), out: out, weights: weights, gains: gains,
		epilogue: epilogue, axes: axes,
	}
	b.requireBias(epilogue, out, out.Dims[1])
	c.down, c.across = tilesOver(out)
	c.outCols = max(c.Cols, 2*c.Panel)
	count, threads := out.Dims[0]*c.down*c.across, b.threads
	// Each block of tiles transforms all filters, and each block of columns all inputs, so there are few of both.
	tiles := splitBy(count, 1, maxBlockTiles, 1)
	if tiles.parts > 1 {
		tiles.parts = min(roundUp(tiles.parts, threads), ceilDiv(count, maxBlockTiles/2))
	}
	cost := float64(tiles.largest()+3) * simd.WinogradPoints * float64(x.Dims[1]*out.Dims[1]) / float64(c.TermsPerCycle)
	wanted := max(min(ceilDiv(threads, tiles.parts), b.chunksFor(cost)), int(cost/maxChunkCost))
	cols := splitBy(out.Dims[1], c.Cols, out.Dims[1]+c.Cols, wanted)

	c.inStride, c.outStride = tiles.largest()*channelBlock+pointGap, tiles.largest()*c.outCols+pointGap
	c.inputs = ceilDiv(x.Dims[1], channelBlock) * simd.WinogradPoints * c.inStride
	c.points = simd.WinogradPatch * (channelBlock*c.Cols + pointGap)
	c.widened = c.inputs + c.points + simd.WinogradPoints*c.outStride
	b.needScratch(4 * (c.widened + winogradTaps*channelBlock*c.Cols))
	b.add(tiles.parts*cols.parts, func(w *worker, chunk int) {
		first, end := tiles.part(chunk / cols.parts)
		firstCol, endCol := cols.part(chunk % cols.parts)
		direct := c.transformInputs(w, first, end)
		safe := end - first - bits.OnesCount64(direct)
		for col := firstCol; col < endCol && safe > 0; col += c.outCols {
			endCol := min(col+c.outCols, endCol)
			for part := col; part < endCol; part += c.Cols {
				c.multiply(w, safe, part, min(c.Cols, endCol-part), part-col)
			}
			c.transformOutputs(w, first, end, direct, col, endCol)
		}
		if direct != 0 {
			c.eachTile(first, end, func(i, image, y, x int) {
				if direct>>i&1 != 0 {
					c.runDirectly(w, image, y, x, firstCol, endCol)
				}
			})
		}
		c.runRest(w, first, end, firstCol, endCol)
	})
}

// eachTile visits tiles with the position of their first output.
func (c *winogradConv) eachTile(first, end int, visit func(i, image, y, x int)) {
	image, y, x := first/(c.down*c.across), first/c.across%c.down, first%c.across
	for i := range end - first {
		visit(i, image, y*simd.WinogradOutput, x*simd.WinogradOutput)
		if x++; x == c.across {
			if x, y = 0, y+1; y == c.down {
				y, image = 0, image+1
			}
		}
	}
}

// aim points t at the square of the given side whose top left pixel is (y, x) in an image of a tensor.
func aim(t *simd.WinogradTile, on *tensor, side, image, y, x int) {
	t.Offset = on.Offset + image*on.Strides[0] + y*on.Strides[2] + x*on.Strides[3]
	t.RowStride, t.PixelStride = on.Strides[2], on.Strides[3]
	t.Top, t.Bottom, t.Left, t.Right = max(0, -y), min(side, on.Dims[2]-y), max(0, -x), min(side, on.Dims[3]-x)
}

// transformInputs keeps the points of the tiles that are safe, one after another. It returns a bit for each other tile.
func (c *winogradConv) transformInputs(w *worker, first, end int) (direct uint64) {
	t, scratch, gains, channels := &w.tile, elem.As[float32](w.scratch), w.floats(&c.gains), c.x.Dims[1]
	t.Image, t.PointStride = w.floats(&c.x.memory), c.inStride
	c.eachTile(first, end, func(i, image, y, x int) {
		aim(t, &c.x, simd.WinogradPatch, image, y-c.axes[0].Before, x-c.axes[1].Before)
		var peaks simd.WinogradPeaks
		for block := 0; block*channelBlock < channels; block++ {
			t.Channels = min(channelBlock, channels-block*channelBlock)
			t.Points = scratch[block*simd.WinogradPoints*c.inStride+(i-bits.OnesCount64(direct))*channelBlock:]
			w.spend(t.Channels)
			peaks.Include(c.simd.WinogradInput(t, gains[block*channelBlock:]))
			t.Offset += channelBlock
		}
		if !isSafeTile(peaks.Range()) {
			direct |= 1 << i
		}
	})
	return direct
}

// multiply makes the points of all tiles for so many filters, from col on.
func (c *winogradConv) multiply(w *worker, tiles, col, cols, colInScratch int) {
	scratch, channels, panels := elem.As[float32](w.scratch), c.x.Dims[1], c.Panels(cols)
	points, results := scratch[c.inputs:][:c.points], scratch[c.inputs+c.points+colInScratch:]
	channelBytes := winogradTaps * c.Panel * c.storedWidth
	stored, panelBytes := w.bytes(&c.weights)[col/c.Panel*channels*channelBytes:], channels*channelBytes
	g := &w.gemm
	*g = simd.Gemm{
		Rows: w.rows[:tiles], Segments: w.segments[:1], B: elem.Bytes(points), PanelStride: channelBlock * c.Panel, Cols: cols,
		CStride: c.outCols, NextStride: panelBytes,
		Repeats: simd.WinogradPatch - 1, AStep: c.inStride, BStep: c.points / simd.WinogradPatch, CStep: c.outStride,
	}
	for i := range g.Rows {
		g.Rows[i] = i * channelBlock
	}
	for first := 0; first < channels; first += channelBlock {
		depth := min(channelBlock, channels-first)
		n := depth * c.Panel
		w.spend(simd.WinogradPoints * tiles * depth * cols / c.termsPerElement)
		filters, filterStride := stored[first*channelBytes:], panelBytes
		if c.widen != nil {
			for panel := range panels {
				c.widenInto(w.scratch[4*(c.widened+panel*winogradTaps*n):], filters[panel*panelBytes:], winogradTaps*n)
			}
			filters, filterStride = w.scratch[4*c.widened:], 4*winogradTaps*n
		}
		next := stored[(first+depth)*channelBytes:]
		if first+depth == channels {
			next = stored[panels*panelBytes:]
		}
		share := min(len(next), channelBlock*channelBytes) / simd.WinogradPatch
		w.segments[0], g.Accumulate = simd.Segment{Len: depth}, first > 0
		for column := range simd.WinogradPatch {
			for panel := range panels {
				c.simd.WinogradFilter(points[panel*g.PanelStride:], elem.As[float32](filters[panel*filterStride:]), column, n, g.BStep)
			}
			point := column * simd.WinogradPatch
			g.A = elem.Bytes(scratch[(first/channelBlock*simd.WinogradPoints+point)*c.inStride:])
			g.C, g.Next = elem.Bytes(results[point*c.outStride:]), next[column*share:][:share]
			c.Multiply(g)
		}
	}
}

func (c *winogradConv) transformOutputs(w *worker, first, end int, direct uint64, col, endCol int) {
	t, results := &w.tile, elem.As[float32](w.scratch)[c.inputs+c.points:]
	start := c.out.Offset + col
	t.Image, t.PointStride, t.Channels = w.floats(&c.out.memory)[start:], c.outStride, endCol-col
	c.epilogue.finish(w, &w.finish, col, start)
	c.eachTile(first, end, func(i, image, y, x int) {
		if direct>>i&1 != 0 {
			return
		}
		aim(t, &c.out, simd.WinogradOutput, image, y, x)
		t.Offset -= c.out.Offset
		t.Points, results = results, results[c.outCols:]
		c.simd.WinogradOutput(t, &w.finish)
	})
}

// runDirectly computes one tile by plain sums. A padded copy of its patch takes the place of the transformed inputs.
func (c *winogradConv) runDirectly(w *worker, image, y, x, firstCol, endCol int) {
	const side = simd.WinogradPatch
	t, in, channels := &w.tile, w.floats(&c.x.memory), c.x.Dims[1]
	patch := elem.As[float32](w.scratch)[:side*side*channels]
	clear(patch)
	aim(t, &c.x, side, image, y-c.axes[0].Before, x-c.axes[1].Before)
	for row := t.Top; row < t.Bottom; row++ {
		for column := t.Left; column < t.Right; column++ {
			copy(patch[(row*side+column)*channels:][:channels], in[t.Offset+row*t.RowStride+column*t.PixelStride:])
		}
	}
	aim(t, &c.out, simd.WinogradOutput, image, y, x)
	g := &w.gemm
	*g = simd.Gemm{Rows: w.rows[:t.Right], Segments: w.segments[:], CStride: t.PixelStride, ResidualStride: t.PixelStride}
	for i := range g.Rows {
		g.Rows[i] = i * channels
	}
	for col := firstCol; col < endCol; col += c.Panel {
		for first := 0; first < channels; first += channelBlock {
			depth := min(channelBlock, channels-first)
			for tap := range g.Segments {
				g.Segments[tap] = simd.Segment{Offset: (tap/3*side+tap%3)*channels + first, Len: depth}
			}
			n := winogradTaps * depth * c.Panel
			w.spend(t.Bottom * t.Right * n / c.termsPerElement)
			stored := w.bytes(&c.weights)[(col*channels+first*c.Panel)*winogradTaps*c.storedWidth:]
			g.B, g.Cols = c.widenInto(w.scratch[4*c.widened:], stored, n), min(c.Panel, endCol-col)
			g.Accumulate, g.Finish = first > 0, simd.Finish{}
			for row := range t.Bottom {
				offset := t.Offset + row*t.RowStride + col
				if first+depth == channels {
					c.epilogue.finish(w, &g.Finish, col, offset)
				}
				g.A, g.C = elem.Bytes(patch[row*side*channels:]), w.bytes(&c.out.memory)[4*offset:]
				c.Multiply(g)
			}
		}
	}
}

// runRest covers the tiles with a block for each row of pixels in each row of tiles.
func (c *winogradConv) runRest(w *worker, first, end, col, endCol int) {
	if c.epilogue.rest == nil {
		return
	}
	height, width := c.out.Dims[2], c.out.Dims[3]
	c.eachTile(first, end, func(i, image, y, x int) {
		if i > 0 && x > 0 {
			return
		}
		endX := min(width, x+(end-first-i)*simd.WinogradOutput)
		for y, endY := y, min(height, y+simd.WinogradOutput); y < endY; y++ {
			row := (image*height + y) * width
			c.epilogue.runRest(w, row+x, row+endX, col, endCol)
		}
	})
}
