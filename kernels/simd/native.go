//go:build amd64 || arm64

package simd

import (
	"math"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// The native files stand between the descriptions of work and the assembly: they check extents, and turn them into
// addresses.

// An assembly is the kernels of one instruction set. The generator fills in all but the last four fields.
type assembly struct {
	name string
	// unit is the floats that a transpose, a sliding window or a Winograd transform takes at a time: 8, or a wider vector.
	unit int

	elementwise                   map[string]vectorFunc
	rows                          rowKernels
	gemm, pairGemm                *productKernels
	windows                       [maxOfBytes + 1]func(*windowArgs)
	sliding                       [8][2]func(*windowArgs) // by the taps in a row, and the stride less 1
	winogradInput, winogradOutput func(*winogradArgs)
	// These make the points of a column from one tap of each row, or from a mix of all three.
	filterRow, filterMix func(dst, src *float32, tapBytes, pointBytes, n int, point float32)
	// transpose turns unit rows of n words, a multiple of 4, into n rows of unit.
	transpose     func(dst, src *byte, dstRowBytes, srcRowBytes, n int)
	sumScaledRows func(*sparseArgs)
	// dots stores its results, for a multiple of dotsAtOnce columns. addWeightedRows adds to what is there.
	dots, addWeightedRows thinKernels

	bytes      []*ByteProduct
	blocks     blockKernels
	rescale    rescaleKernels
	roundUnits func(*roundArgs)
	decoders   map[elem.Coding]decodeKernels

	byteWinograd byteWinogradKernels

	otherGemms map[dtype.Type]*productKernels
	grouped    map[int]func(*windowArgs) // by the width of a group
	narrower   *assembly                 // with a unit of 8, if this has a larger one
	anyCount   bool                      // see Set
}

func (a *assembly) set() *Set {
	s := &Set{
		Name: a.name, elementwise: a.elementwise, anyCount: a.anyCount, rows: a.rows.checked(),
		product: Product{a.gemm.Geometry, a.gemm.multiply}, pairProduct: Product{a.pairGemm.Geometry, a.pairGemm.multiply},
		window: a.window, sparseProduct: a.sparseProduct, thinProduct: a.thinProduct, transpose: a.transposeGrid,
		winogradInput: a.transformInput, winogradOutput: a.transformOutput, winogradFilter: a.transformFilter,
		byteWindow: a.byteWindow, bytes: a.bytes, blocks: a.blocks, rescale: a.rescaleStrips, roundUnits: a.round, decoders: a.decoders,
		byteWinograd: a.byteWinograd, markEqual: a.elementwise["mark_equal"], dequantize: a.elementwise["dequantize_u8"], otherProducts: map[dtype.Type]Product{},
	}
	for t, k := range a.otherGemms {
		s.otherProducts[t] = Product{k.Geometry, k.multiply}
	}
	s.grouped = map[int]func(*Window){}
	for width, kernel := range a.grouped {
		s.grouped[width] = groupedWindow(width, kernel)
	}
	s.findCopyLoops()
	return s
}

// fitting returns the kernels for n floats, which must not be less than their unit unless that is the smallest.
func (a *assembly) fitting(n int) *assembly {
	if n < a.unit && a.narrower != nil {
		return a.narrower
	}
	return a
}

// rowKernels are the assembly behind rowFuncs.
type rowKernels struct{ min, max, peak, sum, squares, exp, shift, scale, affine, find vectorFunc }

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
		find: func(x, marks []float32, p float32) float32 {
			return k.find(nil, first(x, x), first(marks, x), nil, len(x), p, 0)
		},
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

// transposeGrid is for a source whose columns, and a destination whose rows, have stride 1.
func (a *assembly) transposeGrid(dst, src elem.Grid, rows, cols int) {
	a = a.fitting(rows)
	wholeCols := cols &^ 3
	if rows < a.unit || wholeCols == 0 {
		elem.CopyGrid(4, dst, src, rows, cols)
		return
	}
	within(dst.Data, dst.Offset, near(dst.Offset)+times(cols-1, dst.Col)+near(rows))
	within(src.Data, src.Offset, near(src.Offset)+times(rows-1, src.Row)+near(cols))
	// A last block steps back to be a whole one.
	const strip = 128 // columns, so that the lines being written stay in the cache
	for col := 0; col < cols; col += strip {
		for row := 0; row < rows; row += a.unit {
			block := func(col, n int) {
				row := min(row, rows-a.unit)
				a.transpose(&dst.Data[4*(dst.Offset+col*dst.Col+row)], &src.Data[4*(src.Offset+row*src.Row+col)], 4*dst.Col, 4*src.Row, n)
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
