// Package cpu is the backend that runs models on the processor, with SIMD kernels and several threads.
// It is kn's default; make one yourself to set its options, or to share its threads between models.
//
// The environment variable KN_CPU forces an instruction set: "avx512vnni", "avx512" or "avx2" on x86-64, "neoni8mm",
// "neondot" or "neon" on arm64, or "portable" for plain Go.
package cpu

import (
	"fmt"
	goruntime "runtime"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels/simd"
	"github.com/kn/kn/runtime"
	"github.com/kn/kn/shape"
)

// An Option changes how the backend computes.
type Option func(*settings)

type settings struct {
	threads    int
	noWinograd bool
}

// WithThreads limits the threads that one run uses, the caller's among them. 0, the default, means GOMAXPROCS.
// Runs that overlap in time use fewer, down to one each.
func WithThreads(n int) Option { return func(s *settings) { s.threads = n } }

// WithoutWinograd computes every convolution directly. By default, a 3x3 one takes Winograd's short cut, which is up
// to three times as fast, wherever its filters and its data keep that within rounding of the direct sum.
func WithoutWinograd() Option { return func(s *settings) { s.noWinograd = true } }

// maxThreads is far above the cores of any machine.
const maxThreads = 1 << 12

// New returns a backend for kn.WithBackend. Compiling reports any fault in the options.
// An idle backend has no goroutines, and holds nothing that needs closing.
func New(options ...Option) *runtime.Backend {
	e := &engine{}
	for _, option := range options {
		if option != nil {
			option(&e.settings)
		}
	}
	if e.threads == 0 {
		e.threads = goruntime.GOMAXPROCS(0)
	}
	if e.threads < 0 || e.threads > maxThreads {
		e.err = fmt.Errorf("the number of threads is %d, but must be from 0 to %d", e.threads, maxThreads)
	} else {
		e.team = newTeam(e.threads)
		e.simd, e.err = simd.Select()
	}
	return backend.New[runtime.Backend](e)
}

type engine struct {
	settings
	simd        *simd.Set
	team        *team
	weights     backend.Shared[weightKey, []byte]
	byteWeights backend.Shared[weightKey, *byteWeights]
	err         error
}

func (*engine) Name() string { return "cpu" }

func (*engine) Target() backend.Target {
	return backend.Target{
		Keeps: func(n *ir.Node) bool {
			t := n.Results[0].DType
			switch op := n.Op.(type) {
			case ir.Activation, ir.Softmax, ir.Normalize, ir.Attention, ir.MaskedAttention, ir.OverlapAdd:
				return elem.Computed(t) == dtype.F32
			case ir.BlockMatMul:
				return true
			case ir.ByteProduct:
				return keepsByteProduct(op, n.Args[ir.ByteWeights].Type)
			case ir.SparseMatMul:
				return t == dtype.F32 || t == dtype.F64
			case ir.Trees, ir.Couple, ir.CountTrue, ir.WhereTrue:
				return true
			case ir.GatherAlong, ir.ScatterAlong, ir.TopK, ir.Triangle:
				return !elem.IsHalf(n.Args[0].DType)
			case ir.PoolArgMax:
				return !elem.IsHalf(n.Args[0].DType) && len(op.Window.Kernel) <= 2
			case ir.SampleRegions, ir.Interpolate:
				return t == dtype.F32
			case ir.Recurrence:
				hidden, isFixed := n.Results[0].Size(-1).Int()
				return t == dtype.F32 && isFixed && 0 < hidden && hidden <= widestRecurrence
			case ir.Fourier:
				const longestProduct = 256 // up to here, a product with a matrix is as fast
				return !elem.IsHalf(t) && !shape.Fixed(longestProduct).AtLeast(n.Args[0].Size(-2))
			}
			return false
		},
		TakesEpilogue: func(head *ir.Node) bool {
			switch head.Op.(type) {
			case ir.MatMul, ir.BlockMatMul, ir.ByteProduct, ir.Conv, ir.Normalize:
				return true
			}
			return false
		},
		EpiloguesCast: func(head, result dtype.Type) bool { return head.Size() == result.Size() }, // in place
		TakesNarrow: func(n *ir.Node) bool {
			conv, isConv := n.Op.(ir.Conv)
			return !isConv || !conv.Slides(n.Args[1].Type)
		},
		Widens:          true,
		SkipsPadding:    true,
		RegroupsWindows: true,
	}
}

func (*engine) Device() backend.Device { return nil }

func (*engine) Close() error { return nil }
