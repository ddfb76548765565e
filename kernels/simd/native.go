//go:build amd64 || arm64

package simd

import (
	"math"
	"unsafe"

	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/kernels/simd/internal/winograd"
)

// This file stands between the descriptions of work and the assembly: it checks extents, and turns them into addresses.
//
// Each architecture supplies tileRows, multiplyPanels, combineTaps and sumScaledRows. Those are called by name,
// since arguments whose address went through a function value would move to the heap.

// rowKernels are the assembly behind rowFuncs.
type rowKernels struct{ min, max, peak, sum, squares, exp, shift, scale, affine vectorFunc }

func (k *rowKernels) checked() rowFuncs {
	return rowFuncs{
		min:     func(x []float32) float32 { return k.min(nil, first(x, x), nil, nil, len(x), 0, 0) },
		max:     func(x []float32) float32 { return k.max(nil, first(x, x), nil, nil, len(x), 0, 0) },
		peak:    func(x []float32) float32 { return k.peak(nil, first(x, x), nil, nil, len(x), 0, 0) },
		sum:     func(x []float32, p float32) float32 { return k.sum(nil, first(x, x), nil, nil, len(x), p, 0) },
		squares: func(x []float32, p float32) float32 { return k.squares(nil, first(x, x), nil, nil, len(x), p, 0) },
		exp: func(dst, x []float32, p float32) float32 {
			return k.exp(first(dst, x), first(x, x), nil, nil, len(x), p, 0)
		},
		shift: func(dst, x []float32, p, q float32) { k.shift(first(dst, x), first(x, x), nil, nil, len(x), p, q) },
		scale: func(dst, x []float32, p, q float32) { k.scale(first(dst, x), first(x, x), nil, nil, len(x), p, q) },
		affine: func(dst, x, scale, bias []float32, p, q float32) {
			k.affine(first(dst, x), first(x, x), first(scale, x), first(bias, x), len(x), p, q)
		},
	}
}

// first returns the address of s, which must be at least as long as x.
func first(s, x []float32) *byte {
	_ = s[len(x)-1]
	return (*byte)(unsafe.Pointer(&s[0]))
}

func (f *Finish) bounds() (lo, hi float32) {
	if f.Clamp {
		return f.Lo, f.Hi
	}
	return float32(math.Inf(-1)), float32(math.Inf(1))
}

// gemmArgs is one panel, or for the vector kernel four. Strides are in bytes.
type gemmArgs struct {
	a, b, c, bias, residual, prefetch    unsafe.Pointer
	rows                                 *int
	segments                             *Segment
	rowCount, segmentCount, lastLanes    int
	panelStride, cStride, residualStride int
	prefetchStep                         int // the kernel prefetches two lines this far apart every 4 steps in depth
	lo, hi                               float32
	accumulate, clamp                    bool
	pairs                                bool // for Set.PairGemm
}

func (g *Gemm) args() (args gemmArgs, depth int) {
	lowRow, highRow := g.Rows[0], g.Rows[0]
	for _, start := range g.Rows {
		lowRow, highRow = min(lowRow, start), max(highRow, start)
	}
	high, allBits := 0, 0
	for _, s := range g.Segments {
		high, depth = max(high, s.Offset+s.Len), depth+s.Len
		allBits |= s.Offset | s.Len | depth
	}
	if uint(allBits|g.Cols) >= far || g.Cols == 0 {
		panic("simd: a bad size in a product")
	}
	args = gemmArgs{
		a:    within(g.A, lowRow, near(highRow)+high+times(g.Repeats, g.AStep)),
		b:    within(g.B, 0, times((g.Cols-1)/PanelWidth, g.PanelStride)+depth*PanelWidth+times(g.Repeats, g.BStep)),
		c:    within(g.C, 0, times(len(g.Rows)-1, g.CStride)+g.Cols+times(g.Repeats, g.CStep)),
		rows: &g.Rows[0], rowCount: len(g.Rows), segments: &g.Segments[0], segmentCount: len(g.Segments),
		panelStride: 4 * g.PanelStride, cStride: 4 * g.CStride, residualStride: 4 * g.ResidualStride,
		lo: g.Finish.Lo, hi: g.Finish.Hi, accumulate: g.Accumulate, clamp: g.Finish.Clamp,
	}
	if g.Finish.Bias != nil {
		args.bias = within(g.Finish.Bias, 0, g.Cols)
	}
	if g.Finish.Residual != nil {
		args.residual = within(g.Finish.Residual, 0, times(len(g.Rows)-1, g.ResidualStride)+g.Cols)
	}
	return args, depth
}

func nativeGemm(g *Gemm) { nativeProduct(g, false) }

func nativeProduct(g *Gemm, pairs bool) {
	const vectorCols, cacheLine = 4 * PanelWidth, 64
	args, depth := g.args()
	args.pairs = pairs
	a, b, c, bias, residual := args.a, args.b, args.c, args.bias, args.residual
	// Prefetches are spread over the whole panel, so that they never queue up.
	prefetches := uint32(max(1, (len(g.Rows)+tileRows-1)/tileRows*(depth/4)*2))
	step := func(bytes int) int { return min(cacheLine, int((uint32(bytes)+prefetches-1)/prefetches)) }
	nextBytes := len(g.Next)
	if g.Repeats > 0 {
		nextBytes /= g.Repeats + 1
	}
	panelStep, nextStep := step(4*PanelWidth*depth), step(nextBytes)
	for repeat := range g.Repeats + 1 {
		args.a = unsafe.Add(a, 4*repeat*g.AStep)
		for col := 0; col < g.Cols; {
			args.b = unsafe.Add(b, 4*(repeat*g.BStep+col/PanelWidth*g.PanelStride))
			args.c = unsafe.Add(c, 4*(repeat*g.CStep+col))
			if bias != nil {
				args.bias = unsafe.Add(bias, 4*col)
			}
			if residual != nil {
				args.residual = unsafe.Add(residual, 4*col)
			}
			cols := min(PanelWidth, g.Cols-col)
			switch {
			case col+cols < g.Cols:
				args.prefetch, args.prefetchStep = unsafe.Add(args.b, args.panelStride), panelStep
			case nextBytes > 0:
				args.prefetch, args.prefetchStep = unsafe.Pointer(&g.Next[repeat*nextBytes]), nextStep
			default:
				args.prefetch, args.prefetchStep = args.b, 0
			}
			if len(g.Rows) == 1 && col+vectorCols <= g.Cols {
				cols = vectorCols
			}
			args.lastLanes = (cols-1)&7 + 1
			multiplyPanels(&args, cols)
			col += cols
		}
	}
}

// windowArgs has its steps, and the end of the taps from their start, in bytes.
type windowArgs struct {
	in, out, weights, bias    unsafe.Pointer
	taps                      *Tap
	tapsEnd, pixels, channels int
	inStep, outStep           int
	lo, hi, divisor           float32
}

func nativeWindow(w *Window) {
	low, high := w.Taps[0], w.Taps[0]
	for _, tap := range w.Taps {
		low, high = Tap{min(low.In, tap.In), min(low.Weight, tap.Weight)}, Tap{max(high.In, tap.In), max(high.Weight, tap.Weight)}
	}
	if w.Pixels < 1 || near(w.Channels) < 1 {
		panic("simd: a bad size in a window")
	}
	lowPixel, highPixel := spread(w.Pixels, w.InStep)
	within(w.In, near(w.InOffset)+lowPixel+near(low.In), w.InOffset+highPixel+near(high.In)+w.Channels)
	args := windowArgs{
		in: unsafe.Pointer(&w.In[4*w.InOffset]), out: within(w.Out, 0, times(w.Pixels-1, w.OutStep)+w.Channels),
		taps: &w.Taps[0], tapsEnd: len(w.Taps) * int(unsafe.Sizeof(Tap{})), pixels: w.Pixels, channels: w.Channels,
		inStep: 4 * w.InStep, outStep: 4 * w.OutStep, divisor: float32(w.Divisor),
	}
	if w.Kind == Depthwise {
		args.weights, args.bias = within(w.Weights, low.Weight, near(high.Weight)+w.Channels), within(w.Finish.Bias, 0, w.Channels)
		args.lo, args.hi = w.Finish.bounds()
	}
	combineTaps(&args, w.Kind)
}

// rows returns the length of the evenly spaced rows that the taps come in, and by how many of those steps one pixel
// follows another. It returns zeros unless a sliding kernel could serve.
func (args *windowArgs) rows() (length, stride int) {
	const minPixels, lanes = 4, 8
	taps := unsafe.Slice(args.taps, args.tapsEnd/int(unsafe.Sizeof(Tap{})))
	if len(taps) < 3 || args.pixels < minPixels || args.channels%lanes != 0 {
		return 0, 0
	}
	step := taps[1].In - taps[0].In
	for length = 2; length < len(taps) && taps[length].In-taps[length-1].In == step; length++ {
	}
	for rest := taps[length:]; len(rest) > 0; rest = rest[length:] {
		for i := range length {
			if i >= len(rest) || rest[i].In != rest[0].In+i*step {
				return 0, 0
			}
		}
	}
	for stride := 1; stride <= 2; stride++ {
		if args.inStep == 4*step*stride {
			return length, stride
		}
	}
	return 0, 0
}

// A transposeKernel turns 8 rows of n words, a multiple of 4, into n rows of 8.
type transposeKernel func(dst, src *byte, dstRowBytes, srcRowBytes, n int)

// grid is for a source whose columns, and a destination whose rows, have stride 1.
func (kernel transposeKernel) grid(dst, src elem.Grid, rows, cols int) {
	wholeRows, wholeCols := rows&^7, cols&^3
	if wholeRows == 0 || wholeCols == 0 {
		elem.CopyGrid(4, dst, src, rows, cols)
		return
	}
	within(dst.Data, dst.Offset, near(dst.Offset)+times(cols-1, dst.Col)+near(rows))
	within(src.Data, src.Offset, near(src.Offset)+times(rows-1, src.Row)+near(cols))
	// A last block steps back to be a whole one.
	const strip = 128 // columns, so that the lines being written stay in the cache
	for col := 0; col < cols; col += strip {
		for row := 0; row < rows; row += 8 {
			block := func(col, n int) {
				row := min(row, rows-8)
				kernel(&dst.Data[4*(dst.Offset+col*dst.Col+row)], &src.Data[4*(src.Offset+row*src.Row+col)], 4*dst.Col, 4*src.Row, n)
			}
			if n := min(strip, wholeCols-col); n > 0 {
				block(col, n)
			}
			if cols > wholeCols && col+strip >= cols {
				block(cols-4, 4)
			}
		}
	}
}

type winogradArgs struct {
	image, points, bias, residual unsafe.Pointer
	offset                        int // in bytes from image and from residual
	rowBytes, pixelBytes          int
	pointBytes, channelBytes      int
	present                       uint64 // bit 6*row + column is set for each pixel that exists
	lo, hi                        float32

	gains     unsafe.Pointer
	witnesses [winograd.Witnesses]int // in bytes from image
	peaks     WinogradPeaks
}

func (t *WinogradTile) inputArgs(gains []float32) winogradArgs {
	args := t.args(WinogradPatch)
	args.gains = within(elem.Bytes(gains), 0, t.Channels)
	for i := range args.witnesses {
		args.witnesses[i] = 4 * t.witness(i)
	}
	return args
}

func (t *WinogradTile) args(side int) winogradArgs {
	if min(t.Top, t.Left) < 0 || t.Bottom <= t.Top || t.Right <= t.Left || max(t.Bottom, t.Right) > side ||
		near(t.Channels) <= 0 || t.Channels%WinogradChannels != 0 {
		panic("simd: a bad size in a tile")
	}
	const firstColumn = 0b000001_000001_000001_000001_000001_000001
	rows := uint64(1)<<(WinogradPatch*t.Bottom) - 1<<(WinogradPatch*t.Top)
	return winogradArgs{
		image:  t.within(elem.Bytes(t.Image)),
		points: within(elem.Bytes(t.Points), 0, times(WinogradPoints-1, t.PointStride)+t.Channels),
		offset: 4 * t.Offset, rowBytes: 4 * t.RowStride, pixelBytes: 4 * t.PixelStride,
		pointBytes: 4 * t.PointStride, channelBytes: 4 * t.Channels,
		present: rows & (firstColumn * (1<<t.Right - 1<<t.Left)),
	}
}

func (t *WinogradTile) within(image []byte) unsafe.Pointer {
	last := near(t.Offset) + times(t.Bottom-1, t.RowStride) + times(t.Right-1, t.PixelStride)
	return within(image, t.pixel(t.Top, t.Left), last+t.Channels)
}

func (t *WinogradTile) outputArgs(finish *Finish) winogradArgs {
	args := t.args(WinogradOutput)
	args.bias = within(finish.Bias, 0, t.Channels)
	if finish.Residual != nil {
		args.residual = t.within(finish.Residual)
	}
	args.lo, args.hi = finish.bounds()
	return args
}

// filterKernels make the points of a column from one tap of each row, or from a mix of all three.
type filterKernels struct {
	row, mix func(dst, src *float32, tapBytes, pointBytes, n int, point float32)
}

func (k filterKernels) transform(dst, filters []float32, column, n, pointStride int) {
	if n%WinogradChannels != 0 {
		panic("simd: a bad size in a filter")
	}
	_, _ = filters[times(9, n)-1], dst[times(WinogradPatch-1, pointStride)+n-1]
	switch column {
	case 0:
		k.row(&dst[0], &filters[0], 4*n, 4*pointStride, n, 0)
	case WinogradPatch - 1:
		k.row(&dst[0], &filters[2*n], 4*n, 4*pointStride, n, 0)
	default:
		k.mix(&dst[0], &filters[0], 4*n, 4*pointStride, n, winograd.Filter[column][1])
	}
}
