package cpu

import (
	"fmt"
	"slices"
	"weak"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/shape"
)

// packedView returns the second argument of a matmul or a convolution, without the repeats of a matmul's batch.
func packedView(s *kernels.Step) kernels.View {
	v := s.Args[1]
	if _, ok := s.Op.(ir.MatMul); ok {
		v.Shape = slices.Clone(v.Shape)
		for axis := range v.Rank() - 2 {
			if v.IsRepeated(axis) {
				v.Shape[axis] = shape.Fixed(1)
			}
		}
	}
	return v
}

// isPackedOnce reports whether a step reads one of its views only in the form that prepareWeights makes of a constant.
func isPackedOnce(s *kernels.Step, view int) bool {
	switch s.Op.(type) {
	case ir.MatMul, ir.Conv, ir.Recurrence:
		return view == 1 && packedView(s).IsWeight()
	case ir.ByteProduct:
		return view == ir.ByteWeights || view == ir.ByteWeightZeros
	case ir.BlockMatMul:
		return 1 <= view && view <= 3 && s.Args[view].Rank() == 2 && s.Args[view].IsWeight()
	}
	return false
}

// A packing copies a tensor into the order in which a kernel reads it.
type packing interface {
	// measure returns the size of the packed form of src, and the number of calls to pack that make it.
	measure(src array.Array) (bytes, pieces int)
	pack(dst []byte, src array.Array, piece int)
	fmt.Stringer
}

// prepareWeights returns what gives a binder a view in packed form: once for a constant, or else in each run.
func (p *program) prepareWeights(v kernels.View, pairs pairing, how packing) func(b *binder) memory {
	if !v.IsWeight() {
		return func(b *binder) memory {
			src := b.paired(b.resolve(v), pairs)
			bytes, pieces := how.measure(src.Array)
			dst := b.workspace(bytes)
			b.addRanges(pieces, float64(bytes), func(w *worker, first, end int) {
				for piece := first; piece < end; piece++ {
					w.spend(bytes / pieces / 16)
					how.pack(w.bytes(&dst), w.array(&src), piece)
				}
			})
			return dst
		}
	}
	view, _ := v.Fixed(nil)
	key := weightKey{weak.Make(v.Buffer.Data), fmt.Sprint(how, pairs, view.Offset, view.Dims, view.Strides)}
	if pairs != noPairs {
		view, _ = pairs.view(view)
	}
	bytes, pieces := how.measure(view)
	packed := p.cached(key, bytes, func() (dst []byte, err error) {
		err = ir.Try(func() {
			p.spares.with(v, func(src array.Array) {
				src, dst = pairs.copyOf(src), ir.Must(array.Allocate(bytes))
				for piece := range pieces {
					how.pack(dst, src, piece)
				}
			})
		})
		return dst, err
	})
	return func(*binder) memory { return memory{home: kernels.Constant, constant: packed} }
}
