package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A byteWinograd is a 3x3 convolution of bytes by Winograd's method. Its transformed filters are stored, as pairs of i16.
type byteWinograd struct {
	rescaling
	simd.Product
	x            tensor
	filters      []byte // by panel of columns, and then by point
	columnSums   []int32
	down, across int // tiles in an image
	tiles        split
}

// byteWinogradCols are transformed back together.
const byteWinogradCols = simd.ByteWinogradChannels

// fitsByteWinograd leaves out large filters, which would take 3.6 times their memory and mostly meet small images.
func (p *program) fitsByteWinograd(op ir.ByteProduct, filters []int) bool {
	const mostChannels, mostPairs = 1 << 9, 1 << 16 // the first keeps four times a sum from wrapping
	return p.simd.HasByteWinograd() && isPlain3x3(op.Window, op.Groups) && filters[1] <= mostChannels && filters[0]*filters[1] <= mostPairs &&
		filters[0]%simd.ByteWinogradChannels == 0 && filters[1]%simd.ByteWinogradChannels == 0
}

func (p *program) prepareByteWinograd(op ir.ByteProduct, s *kernels.Step, dims []int) kernel {
	product, epilogue := p.simd.PairProduct(), p.splitEpilogue(s, 1, 0)
	zeros, key := weightKeyOf(s, "transformed bytes")
	filterBytes := 2 * simd.BytePoints * dims[0] * dims[1]
	packed := p.cached(key, filterBytes+4*dims[0], func() (packed []byte, err error) {
		err = p.withCentred(s, zeros, func(centred *centredWeights) {
			packed = ir.Must(array.Allocate(filterBytes + 4*dims[0]))
			transformFilters(elem.As[int16](packed[:filterBytes]), elem.As[int32](packed[filterBytes:]), centred, product.Panel)
		})
		return packed, err
	})
	return func(b *binder) {
		c := &byteWinograd{
			rescaling: b.newRescaling(op, s, epilogue, pixelAxes(4)), Product: product, filters: packed[:filterBytes],
			columnSums: elem.As[int32](packed[filterBytes:]),
		}
		x := b.resolve(s.Args[ir.ByteInput])
		axes := op.Window.Axes(x.Dims[2:], b.Sizes)
		for i := range axes {
			axes[i].After += c.out.Dims[2+i] % 2
		}
		c.x = b.temporary(dtype.U8, paddedDims(x, axes), 1)
		b.addPadding(c.x, x, axes, c.zero)
		b.addByteWinograd(c)
	}
}

func transformFilters(points []int16, sums []int32, from *centredWeights, panel int) {
	channels := from.Dims[1]
	size := channels * panel
	taps := make([]int16, winogradTaps*size)
	for col := 0; col < len(sums); col, points = col+panel, points[simd.BytePoints*size:] {
		for tap := range winogradTaps {
			from.readTap(taps[tap*size:], panel, tap, col, sums[col:col+panel])
		}
		for i := range size {
			var filter [winogradTaps]int16
			for tap := range filter {
				filter[tap] = taps[tap*size+i]
			}
			channel := i / panel
			for point, value := range simd.ByteWinogradFilter(&filter) {
				points[point*size+(channel/2*panel+i%panel)*2+channel%2] = value
			}
		}
	}
}

func (b *binder) addByteWinograd(c *byteWinograd) {
	const pointBytes, mostTiles = 160 << 10, 54
	channels, filters := c.x.Dims[1], c.out.Dims[1]
	c.down, c.across = ceilDiv(c.out.Dims[2], 2), ceilDiv(c.out.Dims[3], 2)
	count := c.out.Dims[0] * c.down * c.across
	// Each block of tiles reads all filters, so blocks are as large as the cache allows, but never small.
	c.tiles = splitBy(count, c.Rows, min(mostTiles, max(mostTiles/2, pointBytes/(2*simd.BytePoints*channels))), 1)
	cost := float64(count) * simd.BytePoints * float64(channels*filters) / float64(c.TermsPerCycle)
	cols := splitBy(filters, byteWinogradCols, filters, ceilDiv(min(b.chunksFor(cost), b.threads), c.tiles.parts))
	b.needScratch(simd.BytePoints*(2*c.inStride()+4*c.outStride()) + 4*(4*c.tiles.largest()+1)*byteWinogradCols)
	b.add(c.tiles.parts*cols.parts, func(w *worker, chunk int) {
		first, end := c.tiles.part(chunk / cols.parts)
		col, endCol := cols.part(chunk % cols.parts)
		c.run(w, first, end, col, endCol)
	})
}

// The strides from point to point keep them off each other's cache sets.
func (c *byteWinograd) inStride() int  { return c.tiles.largest()*c.x.Dims[1] + 2*pointGap }
func (c *byteWinograd) outStride() int { return c.tiles.largest()*byteWinogradCols + pointGap }

// eachRun visits the tiles that lie along one line, with the position of their first output.
func (c *byteWinograd) eachRun(first, end int, visit func(done, tiles, image, y, x int)) {
	var n int
	for tile := first; tile < end; tile += n {
		n = min(end-tile, c.across-tile%c.across)
		visit(tile-first, n, tile/c.across/c.down, tile/c.across%c.down*2, tile%c.across*2)
	}
}

// eachLine visits the lines of a run's outputs that exist.
func (c *byteWinograd) eachLine(tiles, image, y, x int, visit func(line, row, rows int)) {
	height, width := c.out.Dims[2], c.out.Dims[3]
	for line := range min(2, height-y) {
		visit(line, (image*height+y+line)*width+x, min(2*tiles, width-x))
	}
}

func (c *byteWinograd) run(w *worker, first, end, firstCol, endCol int) {
	channels, t := c.x.Dims[1], &w.byteTiles
	inputs, rest := cutScratch[int16](w.scratch, simd.BytePoints*c.inStride())
	outputs, rest := cutScratch[int32](rest, simd.BytePoints*c.outStride())
	offsets, sums := cutScratch[int32](rest, byteWinogradCols)
	*t = simd.ByteTiles{LineStride: c.x.Strides[2], PixelStride: channels, PointStride: c.inStride(), Channels: channels}
	c.eachRun(first, end, func(done, tiles, image, y, x int) {
		t.Image, t.Points, t.Tiles = w.bytes(&c.x.memory)[image*c.x.Strides[0]+y*t.LineStride+x*channels:], elem.Bytes(inputs[done*channels:]), tiles
		c.simd.ByteWinogradInput(t)
	})
	g, pointWords := &w.gemm, channels/2*c.Panel
	w.segments[0] = simd.Segment{Len: channels / 2}
	*g = simd.Gemm{
		A: elem.Bytes(inputs), Rows: w.rows[:end-first], Segments: w.segments[:1], PanelStride: simd.BytePoints * pointWords, Cols: byteWinogradCols,
		C: elem.Bytes(outputs), CStride: byteWinogradCols, Repeats: simd.BytePoints - 1, AStep: c.inStride() / 2, BStep: pointWords, CStep: c.outStride(),
	}
	for i := range g.Rows {
		g.Rows[i] = i * channels / 2
	}
	*t = simd.ByteTiles{
		Image: sums, LineStride: 2 * len(g.Rows) * byteWinogradCols, PixelStride: byteWinogradCols, PointStride: c.outStride(),
		Channels: byteWinogradCols, Offsets: offsets,
	}
	for col := firstCol; col < endCol; col += byteWinogradCols {
		w.spend(len(g.Rows) * channels)
		g.B = c.filters[col/c.Panel*4*g.PanelStride:]
		g.Next, g.NextStride = g.B[4*pointWords:4*(g.PanelStride+pointWords)], 4*g.PanelStride
		c.Multiply(g)
		c.findOffsets(w, offsets, col, c.columnSums, 0)
		c.eachRun(first, end, func(done, tiles, image, y, x int) {
			t.Points, t.Tiles = elem.Bytes(outputs[done*byteWinogradCols:]), tiles
			c.simd.ByteWinogradOutput(t)
			c.eachLine(tiles, image, y, x, func(line, row, rows int) {
				r := c.start(w, row, rows, col, byteWinogradCols)
				r.Sums, r.AreFloats, r.SumStride = sums[4*line*t.LineStride:], false, byteWinogradCols
				c.simd.Rescale(r)
			})
		})
	}
	c.eachRun(first, end, func(_, tiles, image, y, x int) {
		c.eachLine(tiles, image, y, x, func(_, row, rows int) { c.epilogue.runRest(w, row, row+rows, firstCol, endCol) })
	})
}
