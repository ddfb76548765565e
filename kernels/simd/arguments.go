package simd

import (
	"unsafe"

	"github.com/kn/kn/kernels/simd/internal/winograd"
)

// These are what the assembly reads. Each lives in its description of work, because an address that goes through a
// function value would move it from the stack to the heap.

// gemmArgs is all rows of one tile's width. Strides are in bytes.
type gemmArgs struct {
	a, b, c, bias, residual              unsafe.Pointer
	rows                                 *int
	segments                             *Segment
	rowCount, segmentCount, lastLanes    int
	panelStride, cStride, residualStride int
	// In each turn of its loop, a tile of one panel prefetches two lines, each a step on. A wider one prefetches a line
	// for each panel, a stride apart, and then takes a step from the last.
	prefetch                     uintptr
	prefetchStep, prefetchStride int
	lo, hi                       float32
	accumulate, clamp            bool
}

// windowArgs has its steps, and the end of the taps from their start, in bytes.
type windowArgs struct {
	in, out, weights, bias    unsafe.Pointer
	taps                      *Tap
	tapsEnd, pixels, channels int
	inStep, outStep           int
	lo, hi, divisor           float32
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

// sparseArgs is a run of one row's nonzeros. The assembly itself checks each column against height.
type sparseArgs struct {
	x, out               unsafe.Pointer
	columns, ahead       *int32 // ahead has as many columns, whose rows of x are prefetched
	nonzeros             *float32
	count, height, width int // count is at least 1
	accumulate, refused  bool
}

// thinArgs is one block of a thin product. Strides are in bytes.
type thinArgs struct {
	a, b, out                   *float32
	aStride, bStride, outStride int // bStride is the one of B's two that is not 1
	ahead                       int // from what is read of B to what is prefetched
	depth, cols                 int
}

// byteArgs is all rows of a byte product with one panel. The starts of the rows, the steps and the stride are in bytes.
type byteArgs struct {
	a, weights, offsets, sums unsafe.Pointer
	rows, steps               *int
	stepsEnd                  uintptr
	rowCount, stride          int
}

// rescaleArgs has its strides in bytes, and its bounds without the zero.
type rescaleArgs struct {
	sums, out, scales, biases          unsafe.Pointer
	strips, rows, sumStride, outStride int
	lo, hi                             float32
	zeros                              [2]int16
}

// roundArgs has its step in bytes.
type roundArgs struct {
	in             *float32
	out            *Unit
	units, outStep int
}

// blockArgs is one tile of a block product. Steps and strides are in bytes.
type blockArgs struct {
	units                             *Unit
	codes, scales, zeros, totals, out unsafe.Pointer
	panels, blocks, unitsInBlock      int
	zeroStep, zeroGap, outStride      int // the gap follows a panel's zeros
	centre                            float32
}

// decodeArgs is some blocks of one or two panels. The step is in bytes.
type decodeArgs struct {
	out, row                       *float32
	codes, zeros, scales           [2]unsafe.Pointer
	blocks, bytesInBlock, zeroStep int
}

// byteTileArgs has the vectors in the channels of one point.
type byteTileArgs struct {
	image, points, offsets            unsafe.Pointer
	tiles, vectors                    int
	lineBytes, pixelBytes, pointBytes int
}
