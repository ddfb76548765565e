package tests

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// smallNetwork has a layer of each common kind, from an input "x" of [batch, 3, 6, 6] to an output "y".
func smallNetwork() *example {
	e := newExample(1)
	weights := func(dims ...int) graph.Value { return e.Const(e.uniform(0.2, dims...).f32()) }
	same := graph.ConvOptions{Padding: []int{1, 1}, Bias: weights(16)}
	x := e.Relu(e.Conv(e.Input("x", dtype.F32, shape.Of("batch", 3, 6, 6)), weights(16, 3, 3, 3), same))
	x = e.MaxPool(e.Add(x, e.Conv(x, weights(16, 16, 3, 3), same)), graph.PoolOptions{Kernel: []int{2, 2}})
	same.Groups = 16
	x = e.Transpose(e.Flatten(e.Conv(x, weights(16, 1, 3, 3), same), 2))
	x = e.Add(x, e.Gather(weights(20, 16), e.Iota(dtype.I64, shape.Fixed(9)), 0))
	x = e.LayerNorm(e.Attention(x, x, x, graph.AttentionOptions{}), graph.LayerNormOptions{Scale: weights(16)})
	x = e.Concat(1, e.ReduceMean(e.Gelu(x), 1), e.ReduceMax(x, 1))
	e.Output("y", e.Softmax(e.Linear(x, weights(5, 32), weights(5)), -1))
	return e
}

// A request is an input of smallNetwork with the reference's answer.
type request struct{ in, want kn.Tensors }

func requests(t *testing.T, e *example, batches ...int) (list []request) {
	m := compile(t, e.Graph, kn.WithBackend(ref.New()), kn.WithoutOptimization())
	for _, batch := range batches {
		in := kn.Tensors{"x": e.uniform(1, batch, 3, 6, 6).f32()}
		want, err := m.Run(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, request{in, want})
	}
	return list
}

func (r request) serve(ctx context.Context, m *kn.Model) error {
	got, err := m.Run(ctx, r.in)
	if err != nil {
		return err
	}
	return compare.Tensors(got["y"], r.want["y"], compare.Default(dtype.F32))
}

func TestGoroutinesShareAModel(t *testing.T) {
	e := smallNetwork()
	list := requests(t, e, 1, 2, 0, 3, 1, 5, 2)
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		m := compile(t, e.Graph, kn.WithBackend(b))
		var group sync.WaitGroup
		for worker := range 16 {
			group.Go(func() {
				for i := range 3 {
					if err := list[(worker+i)%len(list)].serve(t.Context(), m); err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
	})
}

// More sizes than the cache holds are in use at once, so plans are dropped while others run on them.
func TestManySizesAtOnce(t *testing.T) {
	g := graph.New()
	x := g.Input("x", dtype.I32, shape.Of("n"))
	g.Output("y", g.ReduceSum(g.CumSum(g.Add(x, g.Scalar(dtype.I32, 2)), 0)))
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		m := compile(t, g, kn.WithBackend(b))
		var group sync.WaitGroup
		for worker := range 4 {
			group.Go(func() {
				for i := range 100 {
					n := (i + 37*worker) % 150
					out, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.I32, n)})
					if err = errors.Join(err, same(out["y"], tensor.Scalar(int32(n*(n+1))))); err != nil {
						t.Errorf("n=%d: %v", n, err)
					}
				}
			})
		}
		group.Wait()
	})
}

func same(got, want *tensor.Tensor) error { return compare.Tensors(got, want, compare.Tolerance{}) }

func TestCloseDuringRuns(t *testing.T) {
	e := smallNetwork()
	r := requests(t, e, 2)[0]
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		m := compile(t, e.Graph, kn.WithBackend(b))
		var started, group sync.WaitGroup
		for range 4 {
			started.Add(1)
			group.Go(func() {
				err := r.serve(t.Context(), m)
				for started.Done(); err == nil; {
					err = r.serve(t.Context(), m)
				}
				if !errors.Is(err, kn.ErrClosed) {
					t.Error(err)
				}
			})
		}
		started.Wait()
		for range 2 {
			group.Go(func() {
				if err := m.Close(); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if err := r.serve(t.Context(), compile(t, e.Graph, kn.WithBackend(b))); err != nil {
			t.Errorf("closing a model broke its backend: %v", err)
		}
	})
}

// A countdown cancels itself once it has been asked a number of times, which puts that moment within a run.
type countdown struct {
	context.Context
	cancel func()
	left   atomic.Int32
}

func newCountdown(t *testing.T, looks int32) *countdown {
	c := &countdown{}
	c.Context, c.cancel = context.WithCancel(t.Context())
	c.left.Store(looks)
	return c
}

func (c *countdown) tick() {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
}

func (c *countdown) Err() error            { c.tick(); return c.Context.Err() }
func (c *countdown) Done() <-chan struct{} { c.tick(); return c.Context.Done() }

func TestCancellation(t *testing.T) {
	e := smallNetwork()
	r := requests(t, e, 2)[0]
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		m := compile(t, e.Graph, kn.WithBackend(b))
		for _, after := range []int32{0, 1, 2, 3, 5, 8} {
			// A short run may finish before it looks again.
			if err := r.serve(newCountdown(t, after), m); err != nil || after == 0 {
				wantError(t, err, context.Canceled)
			}
			if err := r.serve(t.Context(), m); err != nil {
				t.Errorf("after a cancelled run: %v", err)
			}
		}
	})
}

func TestALongRunKeepsLookingAtItsContext(t *testing.T) {
	e := newExample(1)
	x := e.input(e.uniform(1, 64, 64).f32())
	v := x
	for range 40 {
		v = e.MatMul(v, x)
	}
	e.Output("y", v)
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		_, err := compile(t, e.Graph, kn.WithBackend(b)).Run(newCountdown(t, 10), e.inputs)
		wantError(t, err, context.Canceled)
	})
}

func TestSteadyRunsAllocateNothing(t *testing.T) {
	e := smallNetwork()
	list := requests(t, e, 1, 9)
	for _, threads := range []int{1, 3} {
		for _, option := range []kn.Option{nil, kn.WithoutOptimization()} {
			m, outputs := compile(t, e.Graph, kn.WithThreads(threads), option), []kn.Tensors{{}, {}}
			allocations := testing.AllocsPerRun(20, func() {
				for i, r := range list {
					if err := m.RunInto(t.Context(), r.in, outputs[i]); err != nil {
						t.Fatal(err)
					}
				}
			})
			if allocations != 0 {
				t.Errorf("threads=%d, optimised=%t: %v allocations", threads, option == nil, allocations)
			}
		}
	}
}

func TestRunIntoAnyLayout(t *testing.T) {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of(4, 4))
	g.Output("square", g.MatMul(x, x))
	g.Output("moved", g.Transpose(x))
	g.Output("same", x)
	matrix := func(memory *tensor.Tensor, start, step int) *tensor.Tensor {
		return memory.Slice(0, start, start+16*step, 1).Reshape(4, 4*step).Slice(1, 0, 4*step, step)
	}
	layouts := map[string]func(memory *tensor.Tensor) *tensor.Tensor{
		"dense":      func(m *tensor.Tensor) *tensor.Tensor { return matrix(m, 0, 1) },
		"shifted":    func(m *tensor.Tensor) *tensor.Tensor { return matrix(m, 3, 1) },
		"transposed": func(m *tensor.Tensor) *tensor.Tensor { return matrix(m, 0, 1).Permute(1, 0) },
		"flipped":    func(m *tensor.Tensor) *tensor.Tensor { return matrix(m, 1, 1).Flip(0).Flip(1) },
		"even":       func(m *tensor.Tensor) *tensor.Tensor { return matrix(m, 0, 2) },
		"odd":        func(m *tensor.Tensor) *tensor.Tensor { return matrix(m, 1, 2) },
		"apart":      func(m *tensor.Tensor) *tensor.Tensor { return matrix(m, 33, 1) },
	}
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		m, e := compile(t, g, kn.WithBackend(b)), newExample(1)
		for inName, inLayout := range layouts {
			for outName, outLayout := range layouts {
				for _, given := range []string{"square", "moved", "same"} {
					before := e.whole(-9, 9, 49).as(dtype.F64)
					values, _ := tensor.Data[float64](inLayout(before))
					x, memory := table{[]int{4, 4}, values}, before.Cast(dtype.F32)
					out := kn.Tensors{given: outLayout(memory)}
					err := m.RunInto(t.Context(), kn.Tensors{"x": inLayout(memory)}, out)
					err = errors.Join(err, same(out["square"], naiveMatMul(x, x).f32()), same(out["same"], x.f32()),
						same(out["moved"], x.transposed().f32()), same(outLayout(memory), out[given]),
						onlyViewChanged(memory, before, outLayout))
					if err != nil {
						t.Errorf("%s input, %s output %q: %v", inName, outName, given, err)
					}
				}
			}
		}
	})
}

func onlyViewChanged(memory, before *tensor.Tensor, view func(*tensor.Tensor) *tensor.Tensor) error {
	now, _ := tensor.Data[float64](memory.Cast(dtype.F64))
	old, _ := tensor.Data[float64](before)
	positions := tabulate([]int{len(old)}, func(at []int) float64 { return float64(at[0]) }).as(dtype.I64)
	inView, _ := tensor.Data[int64](view(positions))
	for _, i := range inView {
		now[i] = old[i]
	}
	if err := same(tensor.Of(now), before); err != nil {
		return fmt.Errorf("outside the output: %w", err)
	}
	return nil
}

func TestResultsShareMemoryWithNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		weights, data := []float32{1, 2}, []float32{3, 4}
		g := graph.New()
		x, w := g.Input("x", dtype.F32, shape.Of(2)), g.Const(tensor.Of(weights))
		for name, v := range map[string]graph.Value{"x": x, "w": w, "sum": g.Add(x, w), "twin": g.Add(x, w)} {
			g.Output(name, v)
		}
		clear(weights)
		m := compile(t, g, kn.WithBackend(b))
		g.Output("late", x)
		for range 2 {
			out, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Of(data)})
			if err != nil || len(out) != 4 {
				t.Fatal(out, err)
			}
			for name, want := range map[string][]float32{"x": {3, 4}, "w": {1, 2}, "sum": {4, 6}, "twin": {4, 6}} {
				if err := same(out[name], tensor.Of(want)); err != nil {
					t.Errorf("%s: %v", name, err)
				}
				values, _ := tensor.Data[float32](out[name])
				clear(values)
			}
		}
	})
}
