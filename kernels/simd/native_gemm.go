//go:build amd64 || arm64

package simd

import (
	"math/bits"
	"unsafe"
)

// productKernels are the assembly behind a Product. The lanes and the width of a panel are powers of two.
type productKernels struct {
	Geometry
	words  int // in an element
	lanes  int
	tiles  []func(*gemmArgs) // for one vector of columns, for two, and so on
	oneRow func(*gemmArgs)
}

// parts returns how many parts of a size that is a power of two cover n.
func parts(n, size int) int { return (n-1)>>bits.TrailingZeros(uint(size)) + 1 }

// check fills in the arguments for the first tile, and returns the depth.
func (k *productKernels) check(g *Gemm) (depth int) {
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
	args := &g.args
	args.a = within(g.A, lowRow, k.words*(near(highRow)+high+times(g.Repeats, g.AStep)))
	args.b = within(g.B, 0, k.words*(times(parts(g.Cols, k.Panel)-1, g.PanelStride)+depth*k.Panel+times(g.Repeats, g.BStep)))
	args.c = within(g.C, 0, k.words*(times(len(g.Rows)-1, g.CStride)+g.Cols+times(g.Repeats, g.CStep)))
	args.rows, args.rowCount, args.segments, args.segmentCount = &g.Rows[0], len(g.Rows), &g.Segments[0], len(g.Segments)
	args.panelStride, args.cStride, args.residualStride = 4*k.words*g.PanelStride, 4*k.words*g.CStride, 4*g.ResidualStride
	args.lo, args.hi, args.accumulate, args.clamp = g.Finish.Lo, g.Finish.Hi, g.Accumulate, g.Finish.Clamp
	args.bias, args.residual = nil, nil
	if g.Finish.Bias != nil {
		args.bias = within(g.Finish.Bias, 0, g.Cols)
	}
	if g.Finish.Residual != nil {
		args.residual = within(g.Finish.Residual, 0, times(len(g.Rows)-1, g.ResidualStride)+g.Cols)
	}
	return depth
}

// next returns the kernel for the next tile, and its width, when so many columns are left.
func (k *productKernels) next(rows, left int) (kernel func(*gemmArgs), cols int) {
	switch cols = min(k.Cols, left); {
	case rows == 1 && left >= k.OneRowCols:
		return k.oneRow, k.OneRowCols
	case left > k.Cols && left <= k.Cols+k.Panel && k.Cols > 2*k.Panel: // one panel alone has too few sums in flight
		cols -= k.Panel
	}
	return k.tiles[parts(cols, k.lanes)-1], cols
}

func (k *productKernels) multiply(g *Gemm) {
	const cacheLine = 64
	args, depth, width := &g.args, k.check(g), 4*k.words
	a, b, c, bias, residual := args.a, args.b, args.c, args.bias, args.residual
	// Prefetches are spread over all turns of the kernel's loop, so that they never queue up.
	turns := max(1, uint32(len(g.Rows)+k.Rows-1)/uint32(k.Rows)*uint32(parts(depth+1, k.Unroll)-1))
	perTurn := func(bytes int) int { return int((uint32(bytes) + turns - 1) / turns) }
	nextBytes := len(g.Next)
	if g.Repeats > 0 {
		nextBytes /= g.Repeats + 1
	}
	panelStep, nextStep := perTurn(width*k.Panel*depth), perTurn(nextBytes)
	for repeat := range g.Repeats + 1 {
		args.a = unsafe.Add(a, width*repeat*g.AStep)
		for col, panel := 0, 0; col < g.Cols; {
			args.b = unsafe.Add(b, width*(repeat*g.BStep+panel*g.PanelStride))
			args.c = unsafe.Add(c, width*(repeat*g.CStep+col))
			if bias != nil {
				args.bias = unsafe.Add(bias, 4*col)
			}
			if residual != nil {
				args.residual = unsafe.Add(residual, 4*col)
			}
			kernel, cols := k.next(len(g.Rows), g.Cols-col)
			panels, step := parts(cols, k.Panel), 0
			switch {
			case col+cols < g.Cols:
				args.prefetch, args.prefetchStride, step = uintptr(args.b)+uintptr(panels*args.panelStride), args.panelStride, panelStep
			case nextBytes > 0:
				args.prefetch, args.prefetchStride, step = uintptr(unsafe.Pointer(&g.Next[repeat*nextBytes])), g.NextStride, nextStep
			default:
				args.prefetch, args.prefetchStride = uintptr(args.b), 0
			}
			if panels == 1 {
				args.prefetchStep = min(cacheLine, (step+1)/2)
			} else {
				args.prefetchStep = min(cacheLine, step) - (panels-1)*args.prefetchStride
			}
			args.lastLanes = k.words * ((cols-1)&(k.lanes-1) + 1)
			kernel(args)
			col, panel = col+cols, panel+panels
		}
	}
}
