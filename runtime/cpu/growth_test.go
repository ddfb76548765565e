package cpu_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
)

// convNet has a plain, a banded and a Winograd convolution, on images [n, 3, 64, 64].
func convNet() *graph.Graph {
	d, g := newDrawer(), graph.New()
	conv := func(x graph.Value, groups int, dims ...int) graph.Value {
		return g.Relu(g.Conv(x, g.Const(d.floats(dims...)), graph.ConvOptions{Groups: groups, Padding: []int{dims[2] / 2, dims[3] / 2}}))
	}
	x := conv(g.Input("x", dtype.F32, shape.Of("n", 3, 64, 64)), 1, 64, 3, 3, 3)
	x = conv(conv(conv(x, 64, 64, 1, 3, 3), 1, 32, 64, 1, 1), 1, 32, 32, 3, 3)
	g.Output("y", g.ReduceMean(x, 2, 3))
	return g
}

// selfAttention is over [8, n, 64].
func selfAttention() *graph.Graph {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of(8, "n", 64))
	g.Output("y", g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x)), -1), x))
	return g
}

// BenchmarkArena reports the working memory that a run is given, which must grow no faster than the size.
func BenchmarkArena(b *testing.B) {
	for name, c := range map[string]struct {
		graph *graph.Graph
		dims  func(scale int) []int
	}{
		"batch":    {convNet(), func(scale int) []int { return []int{scale, 3, 64, 64} }},
		"sequence": {selfAttention(), func(scale int) []int { return []int{8, 500 * scale, 64} }},
	} {
		built, err := (*ir.Draft)(c.graph).Graph()
		if err != nil {
			b.Fatal(err)
		}
		e, err := exec.Compile(built, exec.Options{Engine: backend.EngineOf(cpu.New(cpu.WithThreads(1)))})
		if err != nil {
			b.Fatal(err)
		}
		for _, scale := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s=x%d", name, scale), func(b *testing.B) {
				sizes, bytes := map[string]int{}, 0
				for axis, size := range built.Inputs[0].Value.Shape {
					if symbol, ok := size.Name(); ok {
						sizes[symbol] = c.dims(scale)[axis]
					}
				}
				for b.Loop() {
					described, err := e.Describe(sizes)
					if err != nil {
						b.Fatal(err)
					}
					bytes = described.Stages[0].Bound.ArenaBytes()
				}
				b.ReportMetric(float64(bytes), "arena-bytes")
			})
		}
	}
}

// BenchmarkCallers shows that a model with many threads loses no throughput when many goroutines call it at once.
func BenchmarkCallers(b *testing.B) {
	inputs := kn.Tensors{"x": newDrawer().floats(1, 3, 64, 64)}
	for _, threads := range []int{1, runtime.GOMAXPROCS(0)} {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			m, err := kn.Compile(convNet(), kn.WithThreads(threads))
			if err != nil {
				b.Fatal(err)
			}
			defer m.Close()
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for outputs := (kn.Tensors{}); pb.Next(); {
					if err := m.RunInto(b.Context(), inputs, outputs); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
