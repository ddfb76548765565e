package kernels

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// Target returns what a runtime that runs plans asks of the optimizer, unless it has reason to differ: kernels for
// the composites in f32 (with f16 and bf16 widened to it), and epilogues on matmul, convolution and normalisation.
func Target() backend.Target {
	return backend.Target{
		Keeps: func(n *ir.Node) bool {
			switch n.Op.(type) {
			case ir.Activation, ir.Softmax, ir.Normalize, ir.Attention:
				return elem.Computed(n.Results[0].DType) == dtype.F32
			case ir.SparseMatMul:
				return n.Results[0].DType == dtype.F32 || n.Results[0].DType == dtype.F64
			}
			return false
		},
		Fuses: true,
		TakesEpilogue: func(head *ir.Node) bool {
			switch head.Op.(type) {
			case ir.MatMul, ir.Conv, ir.Normalize:
				return true
			}
			return false
		},
		Widens:       true,
		SkipsPadding: true,
	}
}
