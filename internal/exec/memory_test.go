package exec_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A slow engine is the CPU's, but each stage takes a second of a test's made-up time, so that runs overlap.
type slow struct {
	backend.Engine
	inFlight, peak atomic.Int64
}

type slowProgram struct {
	backend.Program
	engine *slow
}

type slowBound struct {
	backend.Bound
	engine *slow
}

func newSlow() (*slow, kn.Option) {
	s := &slow{Engine: backend.EngineOf(cpu.New(cpu.WithThreads(1)))}
	return s, kn.WithBackend(backend.New[kn.Backend](s))
}

func (s *slow) Prepare(g *ir.Graph, owner *backend.Owner) (backend.Program, error) {
	p, err := s.Engine.Prepare(g, owner)
	return slowProgram{p, s}, err
}

func (p slowProgram) Bind(sizes *ir.Sizes) (backend.Bound, error) {
	b, err := p.Program.Bind(sizes)
	return slowBound{b, p.engine}, err
}

func (b slowBound) Run(ctx context.Context, w *backend.Workspace, inputs, outputs []backend.Buffer) error {
	now := b.engine.inFlight.Add(1)
	defer b.engine.inFlight.Add(-1)
	for peak := b.engine.peak.Load(); peak < now && !b.engine.peak.CompareAndSwap(peak, now); {
		peak = b.engine.peak.Load()
	}
	time.Sleep(time.Second)
	return b.Bound.Run(ctx, w, inputs, outputs)
}

// lastOfSums needs 8n bytes to find the last of the running sums of n ones, which is n.
func lastOfSums(g *graph.Graph, n shape.Size) graph.Value {
	return g.ReduceMax(g.CumSum(g.Broadcast(g.Scalar(dtype.F32, 1), shape.Of(n)), 0))
}

// sized returns a graph whose result is built from the length of its input.
func sized(build func(g *graph.Graph, x graph.Value) graph.Value) *graph.Graph {
	g := graph.New()
	g.Output("y", build(g, g.Input("x", dtype.U8, shape.Of("n"))))
	return g
}

func inOneStage(g *graph.Graph, x graph.Value) graph.Value { return lastOfSums(g, x.Shape()[0]) }

func ofLength(n int) kn.Tensors { return kn.Tensors{"x": tensor.Zeros(dtype.U8, n)} }

func wantY(t *testing.T, m *kn.Model, in kn.Tensors, want int) {
	t.Helper()
	got, err := m.Run(t.Context(), in)
	if err == nil {
		err = compare.Tensors(got["y"], tensor.Scalar(float32(want)), compare.Tolerance{})
	}
	if err != nil {
		t.Error(err)
	}
}

func atOnce(count int, f func()) {
	var runs sync.WaitGroup
	for range count {
		runs.Go(f)
	}
	runs.Wait()
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestRunsTakeTurnsWithinTheLimit(t *testing.T) {
	const n = memoryLimit / 8 * 3 / 10
	for name, build := range map[string]func(g *graph.Graph, x graph.Value) graph.Value{
		"one stage": inOneStage,
		"a later branch": func(g *graph.Graph, x graph.Value) graph.Value {
			return g.If(g.Less(g.ReduceMax(x), g.Scalar(dtype.U8, 1)),
				func() []graph.Value { return []graph.Value{inOneStage(g, x)} },
				func() []graph.Value { return []graph.Value{g.Scalar(dtype.F32, 0)} })[0]
		},
		"a loop": func(g *graph.Graph, x graph.Value) graph.Value {
			return g.Loop(shape.Fixed(3), []graph.Value{g.Scalar(dtype.F32, 1)}, func(_ graph.Value, state []graph.Value) []graph.Value {
				one := g.Broadcast(g.Min(state[0], g.Scalar(dtype.F32, 1)), x.Shape())
				return []graph.Value{g.ReduceMax(g.CumSum(one, 0))}
			})[0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				engine, slowly := newSlow()
				m, in := mustCompile(t, sized(build), slowly, littleMemory), ofLength(n)
				before := liveBytes()
				atOnce(32, func() { wantY(t, m, in, n) })
				if peak, kept := engine.peak.Load(), liveBytes()-before; peak != 3 || kept > memoryLimit+memoryLimit/4 {
					t.Errorf("%d runs were in flight, of which 3 fit, and they left %d bytes", peak, kept)
				}
			})
		})
	}
}

func TestAWaitingRunHeedsItsContextAndAHopelessOneDoesNotWait(t *testing.T) {
	const n = memoryLimit / 8 * 6 / 10
	synctest.Test(t, func(t *testing.T) {
		_, slowly := newSlow()
		m, start := mustCompile(t, sized(inOneStage), slowly, littleMemory), time.Now()
		go wantY(t, m, ofLength(n), n)
		synctest.Wait()
		if _, err := m.Run(t.Context(), ofLength(2*n)); !errors.Is(err, limits.ErrExceeded) || time.Since(start) > 0 {
			t.Errorf("a run that cannot fit gave %v after %v", err, time.Since(start))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := m.Run(ctx, ofLength(n)); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > time.Millisecond {
			t.Errorf("a run that waits gave %v after %v", err, time.Since(start))
		}
		wantY(t, m, ofLength(n), n)
	})
}

func TestRunsThatGrowMidwayFailAndLaterOnesWait(t *testing.T) {
	const n = memoryLimit / 8 * 6 / 10
	synctest.Test(t, func(t *testing.T) {
		g := graph.New()
		g.Output("y", lastOfSums(g, g.SizeOf(g.ReduceSum(g.Input("n", dtype.I64, shape.Of(2))))))
		_, slowly := newSlow()
		m, in := mustCompile(t, g, slowly, littleMemory), kn.Tensors{"n": tensor.Of([]int64{n, 0})}
		var refused atomic.Int64
		atOnce(4, func() {
			if _, err := m.Run(t.Context(), in); errors.Is(err, limits.ErrExceeded) {
				refused.Add(1)
			} else if err != nil {
				t.Error(err)
			}
		})
		if refused.Load() != 3 {
			t.Errorf("%d of 4 runs were refused, of which one fits", refused.Load())
		}
		atOnce(4, func() { wantY(t, m, in, n) })
	})
}

func TestWeightsAndRunsShareTheLimit(t *testing.T) {
	onEachBackend(t, "", func(t *testing.T, backend kn.Option) {
		const n = memoryLimit * 6 / 10
		g := graph.New()
		g.Output("y", g.Gather(g.Const(tensor.Zeros(dtype.U8, n/1000, 1000)),
			g.Input("rows", dtype.I64, shape.Of("n")), 0))
		m := mustCompile(t, g, backend, littleMemory)
		for rows, want := range map[int]error{100: nil, 450: limits.ErrExceeded} {
			if _, err := m.Run(t.Context(), kn.Tensors{"rows": tensor.Zeros(dtype.I64, rows)}); !errors.Is(err, want) {
				t.Errorf("%d rows gave %v, want %v", rows, err, want)
			}
		}
	})
}

func TestAnIdleModelGivesBackItsWorkingMemory(t *testing.T) {
	const n = 1 << 18
	synctest.Test(t, func(t *testing.T) {
		_, slowly := newSlow()
		m, in := mustCompile(t, sized(inOneStage), slowly), ofLength(n)
		before := liveBytes()
		atOnce(8, func() { wantY(t, m, in, n) })
		busy := liveBytes() - before
		time.Sleep(5 * time.Second)
		if idle := liveBytes() - before; busy < 7*8*n || idle > n {
			t.Errorf("the model held %d bytes after its runs, and %d later", busy, idle)
		}
		wantY(t, m, in, n)
	})
}

func TestWhatARunLeavesNeverRefusesAnother(t *testing.T) {
	const n = memoryLimit / 8 * 7 / 10
	g := sized(inOneStage)
	g.Output("z", g.Cast(g.Input("w", dtype.U8, shape.Of("m")), dtype.F32))
	m := mustCompile(t, g, littleMemory)
	for _, sizes := range [][2]int{{n, 1}, {1, 2 * n}, {n, 1}} { // the arena is large, or else the results
		wantY(t, m, kn.Tensors{"x": tensor.Zeros(dtype.U8, sizes[0]), "w": tensor.Zeros(dtype.U8, sizes[1])}, sizes[0])
	}
}

func TestRoomToSpareNeverRefusesARun(t *testing.T) {
	const width, trips = 1 << 10, 65 // the stack has just doubled, to half the limit
	g := graph.New()
	goesOn := func(state []graph.Value) graph.Value { return g.Less(state[0], g.Scalar(dtype.F32, trips)) }
	body := func(_ graph.Value, state []graph.Value) []graph.Value {
		return []graph.Value{g.Add(state[0], g.Scalar(dtype.F32, 1)), g.Broadcast(state[0], shape.Of(width))}
	}
	stack := g.While([]graph.Value{g.Scalar(dtype.F32, 0)}, goesOn, body)[1]
	g.Output("y", g.ReduceMax(stack))
	g.Output("a", stack)
	g.Output("b", stack)
	wantY(t, mustCompile(t, g, littleMemory), nil, trips-1)
}

func TestOtherVariantsMakeWay(t *testing.T) {
	const n = memoryLimit / 4 / 5
	file := onnxtest.New(17)
	x, choice := file.Input("x", dtype.I64, "n"), file.Input("c", dtype.Bool)
	branch := func(value float32, axes ...int) *onnxtest.Model { // their ranks differ, so each is a variant
		b := file.Subgraph()
		return b.Output(b.Op("Unsqueeze", b.Op("Gather", b.Const(tensor.Of(slices.Repeat([]float32{value}, n))), x), axes))
	}
	file.Output(file.Op("If", choice, onnxtest.Attrs{"then_branch": branch(1, 0), "else_branch": branch(2, 0, 1)}))
	// The file's two tables are held. Then there is no room for two variants, or none for two and a run.
	for limit, rows := range map[int64]int{4 * n * 7 / 2: 1, 4 * n * 9 / 2: n * 6 / 10} {
		m, err := kn.OpenFS(file.FS(), onnxtest.File, kn.WithLimits(limits.Set{MemoryBytes: limit}))
		if err != nil {
			t.Fatal(err)
		}
		for i := range 4 {
			out, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.I64, rows), "c": tensor.Scalar(i%2 == 0)})
			got, _ := tensor.Data[float32](out[m.Outputs()[0].Name])
			if err != nil || got[0] != float32(1+i%2) {
				t.Errorf("run %d under the limit %d: %v", i, limit, err)
			}
		}
		m.Close()
	}
}

func TestARunThatBeginsAgainSeesItsInputsAsTheyWere(t *testing.T) {
	const n = memoryLimit / 4 / 5
	file := onnxtest.New(17)
	next := file.Op("Add", file.Input("state", dtype.I64, 1), []int{1})
	rows, choice := file.Op("ConstantOfShape", next, onnxtest.Attrs{"value": tensor.Of([]int64{0})}), file.Input("c", dtype.Bool)
	branch := func(value float32, axes ...int) *onnxtest.Model {
		b := file.Subgraph()
		return b.Output(b.Op("Unsqueeze", b.Op("Gather", b.Const(tensor.Of(slices.Repeat([]float32{value}, n))), rows), axes))
	}
	file.Output(next).Output(file.Op("If", choice, onnxtest.Attrs{"then_branch": branch(1, 0), "else_branch": branch(2, 0, 1)}))
	m, err := kn.OpenFS(file.FS(), onnxtest.File, kn.WithLimits(limits.Set{MemoryBytes: 4 * n * 9 / 2}))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	// The last run has written its state when it finds that it needs the room of the other variant.
	for i, first := range []int64{0, n * 4 / 10} {
		state := []int64{first}
		in := kn.Tensors{"state": tensor.Of(state), "c": tensor.Scalar(i == 0)}
		if err := m.RunInto(t.Context(), in, kn.Tensors{next: in["state"]}); err != nil || state[0] != first+1 {
			t.Errorf("the state went from %d to %d, with the error %v", first, state[0], err)
		}
	}
}

// BenchmarkLeastRun is what a run costs beside its kernels.
func BenchmarkLeastRun(b *testing.B) {
	m, err := kn.Compile(sized(inOneStage))
	if err != nil {
		b.Fatal(err)
	}
	defer m.Close()
	b.RunParallel(func(turns *testing.PB) {
		for in, out := ofLength(4), (kn.Tensors{}); turns.Next(); {
			if err := m.RunInto(b.Context(), in, out); err != nil {
				b.Error(err)
			}
		}
	})
}
