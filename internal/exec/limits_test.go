package exec_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

const memoryLimit = 1 << 20

var littleMemory = kn.WithLimits(limits.Set{MemoryBytes: memoryLimit})

func onEachBackend(t *testing.T, name string, test func(t *testing.T, backend kn.Option)) {
	for _, b := range []*kn.Backend{cpu.New(cpu.WithThreads(2)), ref.New()} {
		t.Run(name+"/"+b.Name(), func(t *testing.T) { test(t, kn.WithBackend(b)) })
	}
}

func mustCompile(t *testing.T, g *graph.Graph, options ...kn.Option) *kn.Model {
	t.Helper()
	m, err := kn.Compile(g, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func ramp(g *graph.Graph, n shape.Size) graph.Value { return g.Iota(dtype.F32, n) }

// hungry has graphs whose memory grows with a size n that the data gives, each in another part of a run.
var hungry = map[string]struct {
	large int64
	build func(g *graph.Graph, n shape.Size) graph.Value
}{
	"result": {1 << 24, ramp},
	"arena":  {1 << 24, func(g *graph.Graph, n shape.Size) graph.Value { return g.ReduceSum(g.CumSum(ramp(g, n), 0)) }},
	"sort": {1 << 16, func(g *graph.Graph, n shape.Size) graph.Value {
		_, positions := g.TopK(ramp(g, n), 0, n)
		return g.ReduceMax(positions)
	}},
	"attention": {1 << 24, func(g *graph.Graph, n shape.Size) graph.Value {
		keys := g.Broadcast(g.Scalar(dtype.F32, 1), shape.Of(1, n, 4))
		return g.Attention(g.Reshape(ramp(g, shape.Fixed(36)), shape.Of(1, 9, 4)), keys, keys, graph.AttentionOptions{})
	}},
	"attention of one query": {1 << 24, func(g *graph.Graph, n shape.Size) graph.Value {
		keys := g.Broadcast(g.Scalar(dtype.F32, 1), shape.Of(1, n, 4))
		return g.Attention(g.Reshape(ramp(g, shape.Fixed(4)), shape.Of(1, 1, 4)), keys, keys, graph.AttentionOptions{})
	}},
	"packing": {1 << 24, func(g *graph.Graph, n shape.Size) graph.Value {
		return g.ReduceSum(g.MatMul(g.Broadcast(g.Scalar(dtype.F32, 1), shape.Of(1, n)),
			g.Broadcast(g.Scalar(dtype.F32, 2), shape.Of(n, 3))))
	}},
	"stack": {1 << 24, func(g *graph.Graph, n shape.Size) graph.Value {
		return g.ReduceSum(g.Loop(n, nil, func(i graph.Value, _ []graph.Value) []graph.Value { return []graph.Value{i} })[0])
	}},
	"stack of a while": {1 << 24, func(g *graph.Graph, n shape.Size) graph.Value {
		goesOn := func(state []graph.Value) graph.Value { return g.Less(state[0], g.ValueOf(n)) }
		body := func(i graph.Value, _ []graph.Value) []graph.Value {
			return []graph.Value{i, g.Broadcast(i, shape.Of(1024))}
		}
		return g.ReduceSum(g.While([]graph.Value{g.Scalar(dtype.I64, 0)}, goesOn, body)[1])
	}},
	"growing state": {40, func(g *graph.Graph, n shape.Size) graph.Value {
		double := func(_ graph.Value, state []graph.Value) []graph.Value {
			return []graph.Value{g.Concat(0, state[0], state[0])}
		}
		return g.ReduceSum(g.Loop(n, []graph.Value{ramp(g, shape.Fixed(2))}, double)[0])
	}},
	"results that each fit": {1 << 15, func(g *graph.Graph, n shape.Size) graph.Value {
		x := g.Iota(dtype.I64, n)
		for _, name := range []string{"a", "b", "c", "d"} {
			g.Output(name, x)
		}
		return x
	}},
	"stages that each fit": {1 << 15, func(g *graph.Graph, n shape.Size) graph.Value {
		x := ramp(g, n)
		for range 10 {
			grow := func() []graph.Value { return []graph.Value{g.Add(x, x)} }
			x = g.If(g.GreaterEqual(g.ReduceMax(x), g.Scalar(dtype.F32, 0)), grow, grow)[0]
		}
		return g.ReduceMax(x)
	}},
}

func TestARunOverTheMemoryLimitIsRefusedBeforeItAllocates(t *testing.T) {
	for name, c := range hungry {
		onEachBackend(t, name, func(t *testing.T, backend kn.Option) {
			g := graph.New()
			g.Output("y", c.build(g, g.SizeOf(g.Input("n", dtype.I64, nil))))
			small, large := kn.Tensors{"n": tensor.Scalar[int64](3)}, kn.Tensors{"n": tensor.Scalar(c.large)}
			want, err := mustCompile(t, g, kn.WithBackend(ref.New())).Run(t.Context(), small)
			if err != nil {
				t.Fatal(err)
			}
			m := mustCompile(t, g, backend, littleMemory)
			for range 2 {
				// Garbage counts here too: buffers that were outgrown, and the values that ref has let go.
				if bytes := allocatedBy(func() { _, err = m.Run(t.Context(), large) }); bytes > 5*memoryLimit {
					t.Errorf("the run allocated %d bytes", bytes)
				}
				if !errors.Is(err, limits.ErrExceeded) {
					t.Errorf("the large run gave %v", err)
				}
				got, err := m.Run(t.Context(), small)
				if err = errors.Join(err, compare.Tensors(got["y"], want["y"], compare.Default(dtype.F32))); err != nil {
					t.Errorf("after the refusal: %v", err)
				}
			}
		})
	}
}

func TestCopiesOfStridedInputsCount(t *testing.T) {
	onEachBackend(t, "", func(t *testing.T, backend kn.Option) {
		g := graph.New()
		g.Output("y", g.Slice(g.Input("x", dtype.F32, shape.Of("n")), 0, 0, 1, 1))
		m, dense := mustCompile(t, g, backend, littleMemory), tensor.Zeros(dtype.F32, memoryLimit)
		if _, err := m.Run(t.Context(), kn.Tensors{"x": dense}); err != nil {
			t.Errorf("an input that is read in place: %v", err)
		}
		var err error
		bytes := allocatedBy(func() { _, err = m.Run(t.Context(), kn.Tensors{"x": dense.Flip(0)}) })
		if !errors.Is(err, limits.ErrExceeded) || bytes > memoryLimit/8 {
			t.Errorf("a strided input allocated %d bytes and gave %v", bytes, err)
		}
	})
}

func TestMemoryThatIsReusedCountsOnce(t *testing.T) {
	onEachBackend(t, "", func(t *testing.T, backend kn.Option) {
		g := graph.New()
		step := func(_ graph.Value, state []graph.Value) []graph.Value {
			x := state[0]
			for range 30 {
				x = g.Flip(g.Concat(0, g.Slice(x, 0, 0, 1, 1), g.Neg(g.Slice(x, 0, 1, 1<<30, 1))), 0)
			}
			return []graph.Value{x}
		}
		g.Output("y", g.Loop(shape.Fixed(20), []graph.Value{g.Input("x", dtype.F32, shape.Of(memoryLimit/4/12))}, step)[0])
		m := mustCompile(t, g, backend, littleMemory)
		for range 3 {
			if _, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.F32, memoryLimit/4/12)}); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestTheTablesOfAWindowCount(t *testing.T) {
	for name, options := range map[string]graph.PoolOptions{
		"taps":    {Kernel: []int{1 << 24}, Padding: []int{1 << 23}},
		"borders": {Kernel: []int{1 << 10}, Strides: []int{1}, Padding: []int{1 << 15}},
	} {
		g := graph.New()
		g.Output("y", g.MaxPool(g.Input("x", dtype.I32, shape.Of(1, 1, 1)), options))
		m := mustCompile(t, g, littleMemory)
		var err error
		bytes := allocatedBy(func() { _, err = m.Run(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.I32, 1, 1, 1)}) })
		if !errors.Is(err, limits.ErrExceeded) || bytes > memoryLimit {
			t.Errorf("%s: the run allocated %d bytes and gave %v", name, bytes, err)
		}
	}
}

func TestWeightsOverTheMemoryLimit(t *testing.T) {
	product := func(g *graph.Graph, weights graph.Value) graph.Value {
		return g.MatMul(g.Input("x", dtype.F32, shape.Of(1, weights.Shape()[0])), weights)
	}
	for name, build := range map[string]func(g *graph.Graph) graph.Value{
		"stored in two branches": func(g *graph.Graph) graph.Value {
			branch := func() []graph.Value { return []graph.Value{g.Const(tensor.Zeros(dtype.U8, memoryLimit/2+1))} }
			return g.If(g.Input("c", dtype.Bool, nil), branch, branch)[0]
		},
		"dequantized": func(g *graph.Graph) graph.Value {
			wide := g.Cast(g.Const(tensor.Zeros(dtype.U8, 1024, 512)), dtype.F32)
			return product(g, g.Mul(wide, g.Scalar(dtype.F32, 0.5)))
		},
		"packed": func(g *graph.Graph) graph.Value { return product(g, g.Const(tensor.Zeros(dtype.F32, 1<<17, 1))) },
	} {
		g := graph.New()
		g.Output("y", build(g))
		var err error
		bytes := allocatedBy(func() { _, err = kn.Compile(g, littleMemory) })
		if !errors.Is(err, limits.ErrExceeded) || bytes > memoryLimit/2 {
			t.Errorf("%s: compiling allocated %d bytes and gave %v", name, bytes, err)
		}
		mustCompile(t, g, kn.WithLimits(limits.Set{MemoryBytes: 9 * memoryLimit}))
	}
}

func TestFoldingLeavesToTheRunWhatWouldPassTheLimit(t *testing.T) {
	const n, steps = 1 << 14, 200
	onEachBackend(t, "", func(t *testing.T, backend kn.Option) {
		g := graph.New()
		x := g.Const(tensor.Zeros(dtype.I64, n))
		for range steps {
			x = g.Add(x, g.Scalar(dtype.I64, 1))
		}
		g.Output("y", g.ReduceSum(x))
		var m *kn.Model
		if bytes := allocatedBy(func() { m = mustCompile(t, g, backend, littleMemory) }); bytes > 8*n*steps/2 {
			t.Errorf("compiling allocated %d bytes", bytes)
		}
		got, err := m.Run(t.Context(), nil)
		if err = errors.Join(err, compare.Tensors(got["y"], tensor.Scalar[int64](n*steps), compare.Tolerance{})); err != nil {
			t.Error(err)
		}
	})
}

func TestRankAndNestingOfAGraphBuiltInGo(t *testing.T) {
	g := graph.New()
	c := g.Input("c", dtype.Bool, nil)
	branch := func() []graph.Value { return []graph.Value{g.Not(c)} }
	g.Output("y", g.Loop(shape.Fixed(1), []graph.Value{c}, func(graph.Value, []graph.Value) []graph.Value {
		return g.If(c, branch, func() []graph.Value {
			return g.If(c, branch, func() []graph.Value { return []graph.Value{g.Squeeze(g.Not(g.Unsqueeze(c, 0, 1, 2)), 0, 1, 2)} })
		})
	})[0])
	for set, fits := range map[limits.Set]bool{{Rank: 3, Nesting: 3}: true, {Rank: 2}: false, {Nesting: 2}: false} {
		m, err := kn.Compile(g, kn.WithLimits(set))
		if m.Close(); fits && err != nil || !fits && !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%+v: %v", set, err)
		}
	}
}
