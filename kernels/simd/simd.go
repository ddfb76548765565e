// Package simd holds the inner loops of the CPU runtime. Each exists in portable Go for every element type, and the
// hot ones also in generated assembly.
//
// Memory is passed as bytes, with offsets and strides that count elements. Every entry point checks its extents
// against its slices before any assembly runs, and panics if they do not fit, as indexing would. None allocates.
//
// It is not API; see package kernels.
package simd

import (
	"fmt"
	"os"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

//go:generate go run ./internal/gen

// A Set is the kernels for one instruction set.
type Set struct {
	Name string

	// These are for float32, apart from elementwise. Only the portable set has them all in Go; elementwise lists just what is faster than Go.
	elementwise          map[string]vectorFunc
	anyCount             bool // elementwise kernels on narrow types take any number of elements, and not only multiples of 8
	rows                 rowFuncs
	product, pairProduct Product
	window, byteWindow   func(*Window)
	sparseProduct        func(*SparseProduct) bool
	thinProduct          func(*ThinProduct)
	transpose            func(dst, src elem.Grid, rows, cols int)
	winogradInput        func(t *WinogradTile, gains []float32) WinogradPeaks
	winogradOutput       func(*WinogradTile, *Finish)
	winogradFilter       func(dst, src []float32, column, n, pointStride int)

	bytes      []*ByteProduct
	blocks     blockKernels // or empty
	rescale    func(*Rescale)
	roundUnits func(dst []Unit, step int, x []float32, args *roundArgs)
	decoders   map[elem.Coding]decodeKernels

	byteWinograd byteWinogradKernels // or empty

	otherProducts         map[dtype.Type]Product // those that are faster than Go
	grouped               map[int]func(*Window)
	markEqual, dequantize vectorFunc // or nil
	copies                copyLoops
}

// Portable is the set that is written in Go.
var Portable = &Set{
	Name:           "portable",
	rows:           portableRows,
	product:        portableProduct(portableGemm[float32], 1),
	pairProduct:    portableProduct(portablePairGemm, 2),
	window:         portableWindow[float32],
	byteWindow:     portableWindow[uint8],
	bytes:          []*ByteProduct{portableByteProduct},
	rescale:        func(r *Rescale) { r.finish(0) },
	roundUnits:     portableRoundUnits,
	sparseProduct:  portableSparseProduct[float32],
	thinProduct:    portableThinProduct,
	transpose:      func(dst, src elem.Grid, rows, cols int) { elem.CopyGrid(4, dst, src, rows, cols) },
	winogradInput:  portableWinogradInput,
	winogradOutput: portableWinogradOutput,
	winogradFilter: portableWinogradFilter,
}

// Available returns the sets that this processor can run, the fastest first.
func Available() []*Set { return append(nativeSets(), Portable) }

// Select returns the fastest set, or the one that the environment variable KN_CPU names.
func Select() (*Set, error) {
	sets, want := Available(), os.Getenv("KN_CPU")
	names := make([]string, len(sets))
	for i, s := range sets {
		names[i] = s.Name
	}
	if want == "" {
		return sets[0], nil
	}
	if i := slices.Index(names, want); i >= 0 {
		return sets[i], nil
	}
	return nil, fmt.Errorf("KN_CPU is %q, but this processor offers %q", want, names)
}

// Finish is what a kernel does to each float32 sum before it stores it. The zero Finish does nothing.
type Finish struct {
	// Bias, unless nil, has an element for each column, and is added first.
	Bias []byte
	// Residual, unless nil, starts at the element that is added to the first of the result.
	Residual []byte
	Clamp    bool
	Lo, Hi   float32
}

func (f *Finish) apply(sum float32, column, residual int) float32 {
	if f.Bias != nil {
		sum += floats(f.Bias)[column]
	}
	if f.Residual != nil {
		sum += floats(f.Residual)[residual]
	}
	if f.Clamp {
		sum = elem.Lesser(elem.Larger(sum, f.Lo), f.Hi)
	}
	return sum
}

func floats(b []byte) []float32 { return elem.As[float32](b) }
