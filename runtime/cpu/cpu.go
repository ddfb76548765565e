// Package cpu is the backend that runs models on the processor, with SIMD kernels and several threads.
// It is kn's default; make one yourself to set its options, or to share its threads between models.
//
// The environment variable KN_CPU forces an instruction set: "avx2" on x86-64, "neon" on arm64, or "portable" for
// plain Go.
package cpu

import (
	"fmt"
	"runtime"

	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// Options configure the backend. The zero value is the default.
type Options struct {
	// Threads is the most threads that one run uses, the caller's among them. 0 means GOMAXPROCS.
	// Runs that overlap in time use fewer, down to one each.
	Threads int
	// NoWinograd computes every convolution directly. By default, most 3x3 ones take Winograd's short cut, which is
	// up to three times as fast but rounds more, and turns an infinite input into NaNs around it.
	NoWinograd bool
}

// maxThreads is far above the cores of any machine.
const maxThreads = 1 << 12

// New returns a backend for kn.WithBackend. Compiling reports any fault in the options.
// An idle backend has no goroutines, and holds nothing that needs closing.
func New(options Options) *backend.Backend {
	e := &engine{options: options}
	if options.Threads == 0 {
		e.options.Threads = runtime.GOMAXPROCS(0)
	}
	if options.Threads < 0 || options.Threads > maxThreads {
		e.err = fmt.Errorf("the number of threads is %d, but must be from 0 to %d", options.Threads, maxThreads)
	} else {
		e.team = newTeam(e.options.Threads)
		e.simd, e.err = simd.Select()
	}
	return backend.New(e)
}

type engine struct {
	options Options
	simd    *simd.Set
	team    *team
	weights weightCache
	err     error
}

func (*engine) Name() string { return "cpu" }

func (*engine) Target() backend.Target {
	target := kernels.Target()
	target.EpiloguesCast = true
	target.TakesNarrow = func(n *ir.Node) bool {
		conv, isConv := n.Op.(ir.Conv)
		return !isConv || !kernels.IsDepthwise(conv, n.Args[1].Type)
	}
	return target
}

func (*engine) Close() error { return nil }
