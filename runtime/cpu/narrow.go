package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// Products of narrow types reuse all that serves float32. Weights stay as narrow as they came, and are widened a
// tile at a time into the cache. Small integers are multiplied as pairs of i16 that are neighbours on
// the summed axis, which never saturates; and a pair is as wide as a float32, so only the kernel knows the difference.

// A productKernel is how a matmul or a convolution multiplies.
type productKernel struct {
	simd.Product
	storedWidth     int       // of a packed weight, or a pair of them
	widen           elem.Loop // or nil if they are stored as the kernel reads them
	termsPerElement int       // for worker.spend: more if the kernel is assembly
}

func (p *program) productKernel(s *kernels.Step) productKernel {
	read, stored := s.Args[0].DType, s.Args[1].DType
	k := productKernel{Product: p.simd.Product(read)}
	if read != s.HeadType() {
		k.Product = p.simd.PairProduct()
	}
	k.storedWidth, k.termsPerElement = k.DepthGroup*stored.Size(), termsPerElement*k.TermsPerCycle
	if stored != read {
		k.widen = p.simd.Loop(ir.Cast{To: read}, stored)
	}
	return k
}

// widenInto returns n weights as the kernel reads them, using scratch if they are not stored so.
func (k *productKernel) widenInto(scratch, stored []byte, n int) []byte {
	if k.widen == nil {
		return stored
	}
	k.widen(scratch[:4*n], stored[:n*k.storedWidth], nil, nil)
	return scratch[:4*n]
}

// runWidening does w.gemm with weights that are stored narrow. Each panel has n of them.
func (k *productKernel) runWidening(w *worker, n int) {
	stored, stride := w.gemm.B, w.gemm.PanelStride*k.storedWidth
	k.runByTiles(w, n, func(panel []byte, col int) []byte {
		rest := stored[col/k.Panel*stride:]
		k.widenInto(panel, rest, n)
		rest = rest[min(stride, len(rest)):]
		return rest[:min(n*k.storedWidth, len(rest))]
	})
}

// runByTiles does w.gemm the width of a tile at a time, with panels of n weights in the scratch. fill makes the one
// that starts at a column, and returns what it will read for the next.
func (k *productKernel) runByTiles(w *worker, n int, fill func(panel []byte, col int) (next []byte)) {
	g := &w.gemm
	whole := *g
	g.B, g.PanelStride = w.scratch, n
	for col := 0; col < whole.Cols; col += k.Cols {
		narrowTo(g, &whole, col, k.Cols)
		for panel := range k.Panels(g.Cols) {
			g.Next = fill(w.scratch[4*panel*n:], col+panel*k.Panel)
		}
		if col+g.Cols == whole.Cols {
			g.Next = whole.Next
		}
		k.Multiply(g)
	}
	*g = whole
}

// narrowTo aims g at no more than so many columns of a whole product's result, from the given one on.
func narrowTo(g, whole *simd.Gemm, col, most int) {
	from := func(memory []byte) []byte {
		if memory == nil {
			return nil
		}
		return memory[4*col:]
	}
	g.Cols, g.C, g.Finish.Bias, g.Finish.Residual = min(most, whole.Cols-col), from(whole.C), from(whole.Finish.Bias), from(whole.Finish.Residual)
}

// A pairing is the axis along which elements are taken two at a time.
type pairing int

const noPairs pairing = -1

func (k *productKernel) pairing(axis int) pairing {
	if k.DepthGroup == 2 {
		return pairing(axis)
	}
	return noPairs
}

// view returns a as elements of twice the width, if its pairs lie that way.
func (axis pairing) view(a array.Array) (array.Array, bool) {
	fits := a.Offset%2 == 0 && a.Strides[axis] == 1
	a.DType = map[int]dtype.Type{1: dtype.U16, 2: dtype.U32}[a.DType.Size()]
	a.Offset, a.Dims, a.Strides = a.Offset/2, slices.Clone(a.Dims), slices.Clone(a.Strides)
	for i, stride := range a.Strides {
		fits = fits && (stride%2 == 0 || a.Dims[i] == 1 || i == int(axis))
		a.Strides[i] /= 2
	}
	a.Dims[axis], a.Strides[axis] = a.Dims[axis]/2, 1
	return a, fits
}

// copyOf returns the pairs of a constant.
func (axis pairing) copyOf(a array.Array) array.Array {
	if axis == noPairs {
		return a
	}
	moved := withInnermost(a.DType, ir.Must(array.Allocate(a.Len()*a.DType.Size())), a.Dims, int(axis))
	array.Copy(moved, a)
	pairs, _ := axis.view(moved)
	return pairs
}

// paired returns the pairs of a tensor, adding a task to copy it if need be.
func (b *binder) paired(t tensor, axis pairing) tensor {
	if axis == noPairs {
		return t
	}
	pairs, fits := axis.view(t.Array)
	if !fits {
		moved := b.temporary(t.DType, t.Dims, int(axis))
		b.addCopy(moved, t)
		t = moved
		pairs, _ = axis.view(t.Array)
	}
	return tensor{pairs, t.memory}
}
