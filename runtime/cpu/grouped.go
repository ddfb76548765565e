package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// groupedKernel returns the kernel for a convolution whose groups are too narrow for the tile of a product, or nil.
func groupedKernel(set *simd.Set, s *kernels.Step) func(*simd.Window) {
	op, ok := s.Op.(ir.Conv)
	if !ok || op.Result != dtype.F32 || !op.HasNarrowGroups(s.Args[1].Type) || op.Groups*groupWidth(s)%simd.GroupedLanes != 0 {
		return nil
	}
	return set.Grouped(groupWidth(s))
}

func groupWidth(s *kernels.Step) int {
	width, _ := s.Args[1].Shape[1].Int()
	return width
}

func (p *program) prepareGrouped(op ir.Conv, s *kernels.Step, kernel func(*simd.Window)) kernel {
	weights := p.prepareWeights(packedView(s), noPairs, groupedPacking{})
	epilogue := p.splitEpilogue(s, 1, biasFinish|clampFinish)
	return func(b *binder) {
		b.addSliding(&sliding{kernel: kernel, kind: simd.Depthwise, mixes: groupWidth(s), weights: weights(b)}, op.Window, s, epilogue)
	}
}

// groupedPacking packs filters [channels, width, kernel...] tap by tap. A piece is one tap.
type groupedPacking struct{ depthwisePacking }

func (groupedPacking) String() string { return "narrow groups" }

func (groupedPacking) pack(dst []byte, src array.Array, tap int) {
	channels, width, start := src.Dims[0], src.Dims[1], src.Offset+tapOffset(src, tap)
	to, from := elem.As[float32](dst)[tap*channels*width:], elem.As[float32](src.Data)
	for output := range channels {
		for input := range width {
			to[simd.GroupedPlace(width, input, output)] = from[start+output*src.Strides[0]+input*src.Strides[1]]
		}
	}
}
